"""Each form of input becomes a Table; its layout is worked out once; `long` or `wide` reads it."""
