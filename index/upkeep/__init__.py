"""Looking after a collection."""
