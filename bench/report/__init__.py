"""Tables -> text, pages and plots for people."""
