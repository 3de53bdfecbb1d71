"""A photo against a scene graph."""
