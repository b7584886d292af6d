"""The likelihoods of a sum of trees, a module each: its parts, their link and its log-density."""
