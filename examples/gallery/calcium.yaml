# When did a neuron fire? Takes a table of time, x, and fluorescence, y.
# mppkit sample examples/gallery/calcium.yaml trace.csv
plugins: calcium.py
object: spike
energy:
  - {type: intensity, expected: 20}
  - fluorescence
solver: {draws: auto, heat: 1}
chains: 2
