"""An open file -> a Table. Each file here that defines a FileFormat adds it."""
