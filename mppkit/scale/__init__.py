"""Many runs that make one job: the images of a batch, and the tiles of a mosaic."""
