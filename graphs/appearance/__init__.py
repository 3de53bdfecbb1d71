"""What the picture looks like about its segments: descriptors, signatures and a palette."""
