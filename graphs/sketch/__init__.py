"""From a picture of a drawing to an outline."""
