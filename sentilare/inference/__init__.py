"""Uses a model: encodes texts as tokens, runs the network, and decodes its logits in NumPy."""
