"""Bayesian decision trees and forests as ordinary PyMC models."""
