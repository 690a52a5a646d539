"""Draws training curves, and how a model's answer changes word by word."""
