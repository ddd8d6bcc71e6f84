"""Measuring and tuning models."""
