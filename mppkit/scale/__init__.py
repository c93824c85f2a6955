"""Many runs that make one job: the images of a batch, the tiles of a mosaic, and the frames of a movie.

A *tile* is the part of a large image that is solved at a time, and a *block* is such a part of a movie. Both
are *pieces* of a run. A *chunk* is the part of a large image that is read at a time, before any is solved.
"""
