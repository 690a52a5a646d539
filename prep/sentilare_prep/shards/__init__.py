"""Rows cut into content-named shards, and the folder in which finished ones are kept."""
