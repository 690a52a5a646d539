"""The torch networks, on stock transformers encoders. Only training and `runner` need them.

`knowledge_model` adds each token's knowledge to the input. `la_mlm` pretrains that, `task_model`
puts heads on it, and `bert_il` is the second paper's model.
"""
