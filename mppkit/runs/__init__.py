"""One run: drive it, store it, resume it, load it."""
