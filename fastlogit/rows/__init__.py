"""How rows get here from memory, files, batches and Dask. Nothing here knows about models."""
