"""How well a text fits its photo."""
