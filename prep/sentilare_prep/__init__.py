"""Resumable jobs over shards of reviews, in one process or on Ray: prep, and analysis."""
