"""One table of cases, and the instruments that read it. See docs/benchmarking.md."""
