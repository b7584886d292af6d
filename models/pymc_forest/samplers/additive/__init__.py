"""The one sampler for every sum of trees. `sweep` has its outline."""
