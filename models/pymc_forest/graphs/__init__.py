"""The models as PyMC graphs, built from plain arrays."""
