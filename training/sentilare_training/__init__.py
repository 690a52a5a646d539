"""Label-aware pretraining and fine-tuning, through one DeepSpeed loop."""
