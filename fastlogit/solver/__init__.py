"""The one solver. It sees sums over blocks of rows, never the rows."""
