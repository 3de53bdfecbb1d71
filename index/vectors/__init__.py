"""The faiss indexes, which are derived from the store."""
