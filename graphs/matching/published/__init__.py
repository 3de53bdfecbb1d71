"""The two papers' matchers, as published."""
