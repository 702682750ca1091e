"""How input columns become a design's columns: each kind of term, and the spec that orders them."""
