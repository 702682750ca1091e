"""A fitted model at work: points, reasons, exports and monitoring."""
