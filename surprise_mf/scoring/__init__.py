"""The fitted value: ids, history and a scorer, none of which ever changes."""
