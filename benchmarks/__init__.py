"""Timings and accuracy, beside whichever peers are installed."""
