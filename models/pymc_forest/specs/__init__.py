"""The models, a module each: an immutable description, its plan, and its chain."""
