"""How well a fit predicts outcomes, and whether it could have produced them."""
