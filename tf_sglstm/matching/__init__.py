"""How well a text fits a photo."""
