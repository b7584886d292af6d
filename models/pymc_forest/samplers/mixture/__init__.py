"""Trees whose likelihoods are averaged."""
