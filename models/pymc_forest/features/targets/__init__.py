"""The column to predict, as classes or as numbers."""
