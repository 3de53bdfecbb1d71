"""Matching a photo against a scene graph."""
