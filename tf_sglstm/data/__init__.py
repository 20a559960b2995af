"""The data folder and the input pipeline."""
