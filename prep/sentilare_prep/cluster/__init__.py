"""Where a job runs: a pool of actors on Ray. Only `ray_cluster` imports Ray, which is slow."""
