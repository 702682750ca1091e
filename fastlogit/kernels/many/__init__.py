"""Kernels that make or advance many fits in one call."""
