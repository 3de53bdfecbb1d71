"""Matching a query against one scene graph."""
