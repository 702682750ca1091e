"""Why a problem has no unique finite optimum: collinearity and separation."""
