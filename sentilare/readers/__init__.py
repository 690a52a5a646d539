"""Reads input files as reviews, or as the examples of a task.

`files` finds the files and `sources` unpacks them. `rows` has each one read by its reader in
`formats`, as rows of named fields. `reviews` and `examples` give those fields their meaning.
"""
