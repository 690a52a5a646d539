"""The networks that training fits and prediction runs, on stock transformers encoders.

`knowledge_model` adds each token's knowledge to the input. `la_mlm` pretrains that, `task_model`
puts `heads` on it, and `bert_il` is the second paper's model.
"""
