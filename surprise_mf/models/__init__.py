"""One short file for each model, and the adapter that makes it a Surprise algorithm."""
