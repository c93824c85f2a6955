# Cell nuclei, or other roundish blobs, that may touch and may differ in brightness.
settings:
  radius: auto      # a typical radius in pixels, or [smallest, largest]; auto measures it
  polarity: bright  # bright nuclei on a dark ground, or dark on a bright one
  sensitivity: 1    # above 1 finds fainter nuclei, below 1 only the plainer ones

object: {type: ellipse, radius: $radius, spread: 2.5, aspect: [1, 3], polarity: $polarity}
energy:
  # A high rate keeps clumps in pieces while the chain is hot: pieces join more easily than they part.
  - {type: blob_intensity, beta: 3000}
  - {type: count, weight: 0.07}
  # Lower `presence` to cut clumps more readily; raise it if single nuclei fall apart.
  - {type: blob_contrast, polarity: $polarity, sensitivity: $sensitivity, rim: 2, outline: 0.22, presence: 0.27}
  - {type: overlap, share: 0.7, area: 1, limit: 0.5}
  - {type: usual_shape, large: 1.6, long: 0.25}
kernels:
  - {type: blob_birth, weight: 3}
  - {type: split_merge, weight: 2}
  - {type: translate, weight: 2}
  - {type: perturb, marks: [radius], name: resize}
  - {type: perturb, marks: [aspect], name: stretch}
  - {type: perturb, marks: [angle], name: turn}
solver: {type: anneal, start: 0.12, end: 0.007, steps: 60, draws: 5, effort: 1.5}
