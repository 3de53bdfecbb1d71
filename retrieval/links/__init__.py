"""Matching a collection against itself: links between pictures, and the groups that they form.

A link joins two pictures that are edits of each other or show one scene. Twins are two pictures
that look like the same frame, so that their files may be duplicates. A lead is a near neighbour
that matched too weakly for a link. A picture's versions are its edits and its twins.
"""
