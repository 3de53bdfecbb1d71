"""From pixels to contour segments, their adjacency and their k-structures."""
