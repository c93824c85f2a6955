format: 1
parameters:
  density: {type: loguniform, lower: 1.0, upper: 200.0}
  gamma: {type: beta, alpha: 2.6249999999999996, beta: 2.6249999999999996}
object: {type: point, types: 1}
window:
  x: [0.0, 1.0]
  y: [0.0, 1.0]
  periodic: true
energy:
  - {type: intensity, weight: 1.0, beta: $density}
  - {type: strauss, weight: 1.0, gamma: $gamma, r: 0.1}
derived:
  - {type: expression, name: spacing, value: $density ** (-0.5)}
kernels:
  - {type: birth_death, weight: 9.0, map: auto, floor: 0.1}
  - {type: translate, weight: 1.0}
solver: {type: mcmc, draws: 10, sweep: 1000, thin: 1, tile: 0.0, tune: 20, temperature: 1.0}
outputs: []
observed:
  x: [0.637, 0.27, 0.041, 0.017, 0.813, 0.913, 0.607, 0.729, 0.544, 0.935, 0.816, 0.003, 0.857, 0.034]
  y: [0.73, 0.176, 0.863, 0.541, 0.3, 0.423, 0.028, 0.124, 0.671, 0.647, 0.615, 0.384, 0.997, 0.981]
chains: 2
seed: 1
