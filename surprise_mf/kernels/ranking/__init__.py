"""Scores pairs with a fitted model, and finds the best items."""
