"""Times to an event: their distribution, their family, and scores that allow for censoring."""
