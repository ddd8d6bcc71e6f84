"""From rating arrays and settings to a scorer."""
