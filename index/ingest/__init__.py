"""From folders and frames to stored pictures."""
