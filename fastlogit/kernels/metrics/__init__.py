"""The sums and sorts behind the metrics."""
