"""Top-N lists, similarity, explanations, folding in and saving, for any fitted value."""
