"""What an outcome is. Each family is a module of NumPy, and knows nothing of trees or PyMC."""
