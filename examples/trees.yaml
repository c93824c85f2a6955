object: point
window: {x: [0, 1], y: [0, 1]}
parameters:
  density: {type: uniform, low: 50, high: 400}
  inhibition: {type: beta, alpha: 2, beta: 2}
energy:
  - {type: intensity, beta: $density}
  - {type: strauss, gamma: $inhibition, r: 0.06}
observed: trees.csv
