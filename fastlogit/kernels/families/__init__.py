"""From scores to loss, residuals and curvature: a file for each family, and the pass that they share."""
