"""The collection matched against itself."""
