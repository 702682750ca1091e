"""Products with each kind of matrix, and linear algebra on the Hessian."""
