"""Showing results: in a terminal, as SVG, as a report and as files."""
