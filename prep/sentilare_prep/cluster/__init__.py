"""Runs a job on a pool of Ray actors. Only `ray_cluster` imports Ray, which is slow to load.

`ray_cluster` also has `on_every_node` and `missing_nodes`, with which a cluster can be checked.
"""
