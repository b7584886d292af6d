"""From columns to binary features, and from the target to its values."""
