"""The ways to propose a step, which are all that differs between shapes of problem."""
