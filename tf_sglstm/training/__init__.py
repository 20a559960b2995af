"""The training loop, checkpoints, summaries and distribution."""
