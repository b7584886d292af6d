"""Kernels that read stored trees: predictions, their intervals and Shapley values."""
