"""Benchmarks, and the scripts that fit what the package ships. Run each with `python -m`."""
