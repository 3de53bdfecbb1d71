"""A collection's folder and its SQLite database. All SQL is here.

Rows are written through sqlite-utils. Plain SQL serves for what its tables cannot express, and for
the rows that indexing writes for every file, since a call takes six times as long as a statement.

It imports numpy and the graphs only where it needs them, so that `info` and `list` start quickly.
"""
