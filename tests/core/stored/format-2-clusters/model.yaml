format: 1
parameters:
  size: {type: log_logistic, median: 9.8195925930759, spread: 0.5, low: 3.0, high: 98.19592593075899}
  density: {type: exponential, lam: 0.02903566}
  strays: {type: gamma, initial: 58.54869494958957, alpha: 1.0, beta: 0.017079800000000003}
  spread: {type: log_logistic, median: 0.0154098998611299, spread: 0.3, low: 0.0025683166435216498, high: 
      0.0924593991667794}
object:
  type: cluster
  variation: 0.25
  points: {type: gamma, alpha: 16.0, beta: 16.0 / $size}
energy:
  - {type: unknown_intensity, weight: 1.0, name: intensity, beta: $density, count: 20.0}
  - type: offspring
    weight: 1.0
    noise: {type: events}
    background: $strays
    margin: 0.0252107705693325
    spread: $spread
kernels:
  - {type: birth_death, weight: 2.0, map: auto, floor: 0.1}
  - {type: birth_at_points, weight: 4.0}
  - {type: scaled_shift, weight: 4.0}
  - {type: perturb, weight: 3.0, step: 0.1}
  - {type: pair_shift, weight: 3.0}
  - {type: signal_split, weight: 6.0}
solver: {type: mcmc, draws: 10, sweep: 1000, thin: 1, tile: 0.0, tune: 10, temperature: 1.0, heat: 1.0}
outputs: []
chains: 2
seed: 1
