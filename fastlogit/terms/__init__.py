"""How input columns become a design's columns: a file for each kind of term, and the spec that orders them."""
