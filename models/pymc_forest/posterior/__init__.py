"""The plain record of a fit, predicting from it, and saving it."""
