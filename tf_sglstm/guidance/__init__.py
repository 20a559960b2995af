"""Word vectors and their fusion into the guiding textual feature."""
