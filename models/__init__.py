"""The built-in models, written on the public API alone."""
