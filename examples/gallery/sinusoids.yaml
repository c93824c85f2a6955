# Which periods are in a series? Takes a table of x, y, error and, if there are several, instrument.
# mppkit sample examples/gallery/sinusoids.yaml velocities.csv --set 'periods=[5, 5000]'
plugins: sinusoids.py
settings:
  periods: [5, 5000]
  expected: 1  # the prior mean of the number of sinusoids
object:
  type: sinusoid
  position: {frequency: ["1 / $periods[1]", "1 / $periods[0]"]}
energy:
  - {type: intensity, expected: $expected}
  - waves
solver: {draws: auto, sweep: 3000}
