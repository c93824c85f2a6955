import os

from hypothesis import settings

from mppkit.compiler import helpers

os.environ["MPLBACKEND"] = "Agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads would spin on the other workers' cores
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

helpers.MOST_HELPERS = 0  # the tests keep every core busy already
