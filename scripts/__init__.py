"""Scripts that measure the product, and that rebuild the built-in model. They are not installed."""
