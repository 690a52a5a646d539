"""Input files, as reviews or as the examples of a task.

Each layer knows only the one before it: `files` finds the files, `sources` unpacks them, `rows`
tells each one's form and reads it as rows of named fields, and `reviews` and `examples` give
those fields their meaning.
"""
