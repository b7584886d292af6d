"""The chains and their kernels, and routing rows through sampled trees."""
