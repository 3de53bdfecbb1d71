"""A query against one scene graph."""
