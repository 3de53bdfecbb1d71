"""Matching an outline against a scene graph."""
