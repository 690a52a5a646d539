"""Saves, loads and converts models.

`folder` is our own format, `export` writes one for use without sentilare, and `original` imports
the checkpoint of SentiLARE's authors.
"""
