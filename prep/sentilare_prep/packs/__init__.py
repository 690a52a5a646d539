"""Builds a knowledge pack: its lexicon, gloss index, screen and tagger."""
