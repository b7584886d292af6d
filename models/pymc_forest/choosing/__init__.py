"""Choose the family of a number, and its noise, before the fit. docs/numbers.md has the rules."""
