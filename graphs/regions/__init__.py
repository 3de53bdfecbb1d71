"""Curvilinear regions: finding, describing and comparing them."""
