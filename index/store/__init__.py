"""A collection's folder and its SQLite database. All SQL is here.

It imports numpy and the graphs only where it needs them, so that `info` and `list` start quickly.
"""
