"""Compiling, caching and threads, and the vector type that the kernels are written on."""
