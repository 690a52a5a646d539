"""Linguistic knowledge: each word's part of speech and polarity (SentiLARE, section 3.2)."""
