"""The functions that run over shards: annotation, analysis, and a teacher's labelling."""
