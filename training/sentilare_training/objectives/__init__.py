"""What the loop optimises. An objective is a model, its batches, and its evaluation.

`masked_lm` and `spliced` pretrain, and `supervised` fine-tunes.
"""
