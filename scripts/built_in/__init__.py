"""Builds the built-in model and its concept bank. `__main__.py` has the command."""
