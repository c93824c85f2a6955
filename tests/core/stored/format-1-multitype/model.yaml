format: 1
object: {type: point, types: 2}
window:
  x: [0.0, 1.0]
  y: [0.0, 1.0]
energy:
  - type: intensity
    weight: 1.0
    beta: [10.0, 15.0]
  - type: multitype_strauss
    weight: 1.0
    gamma:
      - [0.5, 0.8]
      - [0.8, 0.3]
    r: 0.08
kernels:
  - {type: birth_death, weight: 9.0, map: auto, floor: 0.1}
  - {type: translate, weight: 1.0}
  - {type: perturb, weight: 1.0, step: 0.1}
solver: {type: mcmc, draws: 6, sweep: 1000, thin: 1, tile: 0.0, tune: 3, temperature: 1.0}
outputs: []
chains: 2
seed: 1
