"""The things that recur in different pictures.

`seeking` matches parts of pictures against the `panes`, `updating` stores what it finds, and
`joining` makes motifs of the linked parts.
"""
