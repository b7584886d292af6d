"""What a fit makes of its columns: its trees, their importance and their effects."""
