"""Moves ratings between Python objects and arrays, and sorts them."""
