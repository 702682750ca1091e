"""Scans of what users pass."""
