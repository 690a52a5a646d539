"""What the loop optimises. An objective is a model, its batches, and its evaluation."""
