"""An outline against a scene graph."""
