"""From factors to answers, written once for every model."""
