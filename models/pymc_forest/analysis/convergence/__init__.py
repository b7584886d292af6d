"""Whether a fit's chains agree, and what to do if they do not."""
