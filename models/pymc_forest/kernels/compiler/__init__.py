"""What adapts numba to the kernels. It relies on numba's internals, and knows nothing of trees."""
