"""Text files: their encoding, their titles and headers, and their cells."""
