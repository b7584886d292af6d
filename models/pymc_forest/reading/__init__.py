"""From files and other tables to DataFrames, and from their cells to values."""
