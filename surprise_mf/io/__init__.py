"""Reads ratings from files and tables, and writes files safely."""
