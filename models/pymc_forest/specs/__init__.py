"""Model descriptions: immutable values whose ``prior`` builds the graph."""
