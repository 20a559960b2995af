"""The model interface, the recurrent family and the Transformer."""
