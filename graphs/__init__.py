"""Pure array code: pixels to scene graphs, and graph-to-graph matching."""
