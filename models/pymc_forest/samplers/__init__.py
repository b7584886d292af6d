"""The PyMC steps, the chains that they drive, and routing rows through sampled trees."""
