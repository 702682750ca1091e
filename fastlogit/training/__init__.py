"""From the data arguments of a fit to its classes, its spec and a source of blocks."""
