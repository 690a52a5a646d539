"""Turns corpora and labelled files into token sequences, and decides which each step gets.

The order follows from the seed and the step alone, so a resumed run sees the same batches.
"""
