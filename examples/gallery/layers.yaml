# Layers along a borehole. Takes a table of depth, down to 3 km, and seconds.
# mppkit sample examples/gallery/layers.yaml arrivals.csv
plugins: layers.py
object: layer
energy:
  - {type: intensity, expected: 2}
  - {type: count_bounds, lower: 1}
  - travel_times
solver: {draws: auto, sweep: 200}
