"""One decoder for each format. They run only in worker processes."""
