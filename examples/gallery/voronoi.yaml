# A map from scattered measurements, with its uncertainty. Takes a table of x, y and value.
# mppkit sample examples/gallery/voronoi.yaml measurements.csv
plugins: voronoi.py
object: cell
energy:
  - {type: count_prior, lower: 1, upper: 100}
  - cells
# A sharp edge pins the centres on both sides of it, and only a hotter replica can rearrange them.
solver: {type: tempering, replicas: 8, hottest: 15, tune: 100, draws: auto, sweep: 500}
