"""Compiled code and the threads that run it. Nothing here checks its arguments."""
