"""What the loop runs on: DeepSpeed, the ranks, checkpoints and the log."""
