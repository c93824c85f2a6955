"""A movie as one run: its frames, the montages on which they lie side by side, and what those share."""
