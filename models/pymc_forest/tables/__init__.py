"""Reading files, and turning columns into binary features."""
