"""Numba code that every sampler shares: bit sets, trees as arrays, and edits of trees."""
