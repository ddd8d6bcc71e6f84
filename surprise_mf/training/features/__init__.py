"""Learning from features of users and items."""
