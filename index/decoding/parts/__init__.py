"""Dividing a file into its parts, so that each of its bytes is accounted for.

A format's `walk` yields everything that the file holds but its framing and the few fields that
are known to carry nothing. What it does not understand it yields as it is.
"""
