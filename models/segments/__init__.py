"""Line segments that join into chains: terms, moves and linking."""
