format: 1
object: {type: point, types: 1}
window:
  x: [0.0, 1.0]
  y: [0.0, 1.0]
energy:
  - {type: intensity, weight: 1.0, beta: 20.0}
  - {type: strauss, weight: 1.0, gamma: 0.5, r: 0.05}
kernels:
  - {type: birth_death, weight: 9.0, map: auto, floor: 0.1}
  - {type: translate, weight: 1.0}
solver: {type: tempering, draws: 6, sweep: 200, thin: 1, tile: 0.0, tune: 3, temperature: 1.0, replicas: 3}
outputs: []
chains: 2
seed: 1
