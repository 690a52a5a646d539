"""Says how good a model is, and what its results mean.

`evaluation` scores a model on labelled data, `calibration` fits its confidences, and `statistics`
compares seeds. `report` turns finished analyses into a page, and runs no model of ours.
"""
