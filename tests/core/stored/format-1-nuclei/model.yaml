format: 1
object:
  type: ellipse
  radius: [2.728, 17.05]
  polarity: bright
  aspect: [1.0, 3.0]
energy:
  - {type: blob_intensity, weight: 1.0, beta: 3000.0}
  - {type: count, weight: 0.07}
  - {type: blob_contrast, weight: 1.0, polarity: bright, sensitivity: 1.0, body: 1.0, rim: 2.0, outline: 0.22, presence: 
      0.27, fill: 0.24}
  - {type: overlap, weight: 1.0, share: 0.7, area: 1.0, limit: 0.5}
  - {type: usual_shape, weight: 1.0, large: 1.6, long: 0.25}
kernels:
  - {type: blob_birth, weight: 3.0}
  - {type: split_merge, weight: 2.0}
  - {type: translate, weight: 2.0}
  - type: perturb
    weight: 1.0
    name: resize
    marks: [radius]
    step: 0.1
  - type: perturb
    weight: 1.0
    name: stretch
    marks: [aspect]
    step: 0.1
  - type: perturb
    weight: 1.0
    name: turn
    marks: [angle]
    step: 0.1
solver: {type: anneal, draws: 3, sweep: 2000, thin: 1, tile: 0.0, schedule: geometric, start: 0.12, end: 0.007, steps: 8,
  effort: 1.5}
outputs:
  - {type: blob_masks, polarity: bright, level: 0.3}
chains: 2
seed: 1
