"""A fitted model: what it holds, how it scores rows, and its file."""
