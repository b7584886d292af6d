"""Where to cut a column of numbers, before and after seeing the outcomes."""
