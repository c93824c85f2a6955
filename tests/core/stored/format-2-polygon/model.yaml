format: 1
parameters:
  density: {type: gamma, alpha: 8.0, beta: 0.5}
object: {type: point, types: 1}
window:
  polygon:
    - [0.0, 0.0]
    - [2.0, 0.0]
    - [0.0, 2.0]
energy:
  - {type: intensity, weight: 1.0, beta: $density}
kernels:
  - {type: birth_death, weight: 9.0, map: auto, floor: 0.1}
  - {type: translate, weight: 1.0}
solver: {type: mcmc, draws: 10, sweep: 1000, thin: 1, tile: 0.0, tune: 20, temperature: 1.0}
outputs: []
observed:
  x: [0.512, 0.95, 0.144, 0.949, 0.312, 0.423, 0.828, 0.409, 0.55, 0.028, 0.754, 0.538]
  y: [0.33, 0.788, 0.303, 0.453, 0.134, 0.403, 0.203, 0.262, 0.75, 0.28, 0.485, 0.981]
chains: 2
seed: 1
