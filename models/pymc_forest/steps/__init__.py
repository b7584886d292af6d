"""The PyMC step methods, and how ``pm.sample`` finds them."""
