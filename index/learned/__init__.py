"""The optional learned models."""
