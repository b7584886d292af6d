"""The public functions and results: a thin face on the parts below."""
