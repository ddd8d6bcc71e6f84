"""Alternating least squares: ALS, ALS1, IALS, IALS1 and RankALS."""
