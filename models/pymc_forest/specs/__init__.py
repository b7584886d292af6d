"""The models' descriptions, plans and chains, given structures, and putting them in PyMC."""
