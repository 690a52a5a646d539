"""Makes models: `pretrain` from a corpus, and `finetune` from labelled files.

Both give one of the `objectives`, fed from `data`, to the one `loop`, which runs on `engine`.
"""
