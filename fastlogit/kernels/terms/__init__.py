"""Learning and computing terms."""
