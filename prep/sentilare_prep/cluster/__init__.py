"""Where a job runs: a pool of actors on Ray. Only `ray_cluster` imports Ray, which is slow.

`ray_cluster` also has `on_every_node` and `missing_nodes`, with which a cluster can be checked.
"""
