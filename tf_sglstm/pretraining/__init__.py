"""Builds the built-in model from a few photos and many captions that have none."""
