"""Standard errors, tests, intervals and effects."""
