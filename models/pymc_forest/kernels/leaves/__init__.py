"""The kinds of leaf: their priors, and how they are integrated out and drawn."""
