"""Lets a rerun redo only what changed: rows are cut into shards that are named by their content.

`runner` takes a job over them, and `output` is the folder in which finished ones are kept.
"""
