"""PyMC step methods: thin adapters between a model's graph and the kernels."""
