"""CSV and Parquet files, read in batches. Every module but `source` needs pyarrow."""
