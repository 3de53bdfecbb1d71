"""Searching a collection. Start at `pipeline.py`, which is the outline of every search."""
