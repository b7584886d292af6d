"""The plain record of a fit: making it, predicting from it and saving it."""
