"""Raw reviews to an annotated Parquet corpus, on Ray."""
