"""The compiled chain. Nothing here knows any particular model."""
