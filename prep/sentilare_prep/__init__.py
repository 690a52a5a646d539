"""Runs a function over many reviews, resumably, in one process or on a Ray cluster.

`shards` cuts and stores the rows, and `cluster` deals them to actors. Each job is one file:
`annotation` annotates, `analysis` runs models, and `labelling` has a teacher label sentences.
"""
