"""Cleans a text, and splits it into sentences and words with their offsets."""
