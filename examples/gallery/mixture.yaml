# How many normal distributions does a sample come from? Takes a table with the values in a column x.
# mppkit sample examples/gallery/mixture.yaml values.csv
plugins: mixture.py
object: component
energy:
  - {type: count_prior, lower: 1, upper: 30}
  - normal_mixture
solver: {draws: 4000}
