"""A fit's files, in this format and the earlier ones."""
