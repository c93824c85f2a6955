format: 1
object:
  type: edgel
  length: [9.0, 17.0]
  source: canny
  threshold: 0.5
  sigma: 2.0
  square: 6
energy:
  - type: spread
    weight: 1.0
    order: 3
    features: [darker, lighter]
kernels:
  - {type: birth_death, weight: 2.0, map: auto, floor: 0.1}
  - {type: translate, weight: 1.0}
  - {type: perturb, weight: 1.0, step: 0.1}
solver: {type: iclust, schedule: geometric, start: 1.0, end: 0.04, steps: 11, clusters: 2, anneal: true, tolerance: 
    1e-10, max_iterations: 5000}
outputs:
  - {type: clusters, epsilon: 2.5}
chains: 2
seed: 1
