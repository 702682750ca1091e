"""All that the solver sees of the data: a design, a block of rows, and a source of blocks."""
