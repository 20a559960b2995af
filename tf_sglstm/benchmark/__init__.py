"""Times training and decoding beside a plain Keras version, PyTorch and the bare products."""
