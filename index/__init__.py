"""The SQLite graph store, the faiss indexes derived from it, and the ingest pipeline."""
