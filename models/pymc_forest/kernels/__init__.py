"""Numba kernels on plain arrays: counts, moves, the exact recursion and routing."""
