# When did the rate of some events change? Takes a table with their times in a column x.
# mppkit sample examples/gallery/changepoints.yaml times.csv --set 'window={x: [1851, 1963]}'
plugins: changepoints.py
settings:
  expected: 3  # the prior mean of the number of changes
  alpha: 1  # each stretch's rate is Gamma(alpha, beta), in events per unit of x
  beta: 0.5
parameters:
  first_rate: {type: gamma, alpha: $alpha, beta: $beta}
object: {type: change, rate: {type: gamma, alpha: $alpha, beta: $beta}}
energy:
  - {type: intensity, expected: $expected}
  - {type: steps, otherwise: $first_rate}
solver: {tune: 500, draws: 20000, sweep: 100, update_every: 10}
