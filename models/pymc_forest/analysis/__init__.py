"""Diagnostics, checks, importance and sensitivity of a fit, as labelled arrays."""
