"""Choose a number's family and noise before the fit, as docs/methods/choosing.md describes."""
