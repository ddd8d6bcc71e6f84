"""From a source of ratings to arrays."""
