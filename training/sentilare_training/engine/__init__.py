"""Keeps the machinery out of the loop: DeepSpeed, the ranks, checkpoints, stopping and the log.

Only `deepspeed_engine` imports DeepSpeed.
"""
