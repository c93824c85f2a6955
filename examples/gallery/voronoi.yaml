# A map from scattered measurements, with its uncertainty. Takes a table of x, y and value.
# mppkit sample examples/gallery/voronoi.yaml measurements.csv
plugins: voronoi.py
object: cell
energy:
  - {type: count_prior, lower: 1, upper: 100}
  - cells
solver: {type: tempering, draws: auto}
