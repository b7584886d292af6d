"""Trees that each have a likelihood of their own: the exact recursion, and the atlas."""
