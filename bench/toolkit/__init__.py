"""Public building blocks for fast algorithms. The built-in ones use nothing else of bench's."""
