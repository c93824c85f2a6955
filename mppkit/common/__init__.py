"""Small helpers that know nothing of point processes."""
