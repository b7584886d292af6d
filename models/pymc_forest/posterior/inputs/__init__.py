"""From a user's table to rows: outcomes, weights and features, to fit or to predict."""
