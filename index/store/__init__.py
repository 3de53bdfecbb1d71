"""A collection's folder and its SQLite database. All SQL is here."""
