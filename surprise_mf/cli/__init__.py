"""The surprise-mf command."""
