# Cell nuclei, or other roundish blobs, that may touch and may differ in brightness.
settings:
  radius: auto      # a typical radius in pixels, or [smallest, largest]; auto measures it
  polarity: auto    # bright nuclei on a dark background, or dark on a bright one
  stain: auto       # haematoxylin, dab or both read stained tissue by those stains; none, by its brightness
  specimen: auto    # leaves out frames, padding, scale bars and the like; all takes the whole picture
  sensitivity: 1    # above 1 finds fainter nuclei, below 1 only the plainer ones

object: {type: ellipse, radius: $radius, spread: 2.5, aspect: auto,
         polarity: $polarity, stain: $stain, specimen: $specimen}
energy:
  # A high rate keeps clumps in pieces while the chain is hot: pieces join more easily than they part.
  - {type: blob_intensity, beta: 3000}
  - {type: count, weight: 0.07}
  # Lower `presence` to cut clumps more readily; raise it if single nuclei fall apart.
  - {type: blob_contrast, sensitivity: $sensitivity, rim: 2, outline: 0.22, presence: 0.27, knee: 0.7,
     polarity: $polarity, stain: $stain, specimen: $specimen}
  - {type: overlap, share: 0.7, area: 1, limit: 0.5}
  - {type: usual_shape, large: 1.6, long: 0.25}
kernels:
  - {type: blob_birth, weight: 1}
  - {type: split_merge, weight: 1.5}
  - {type: translate, weight: 2}
  - {type: perturb, marks: [radius], name: resize}
  - {type: perturb, marks: [aspect], name: stretch}
  - {type: perturb, marks: [angle], name: turn}
solver: {type: anneal, start: 0.11, end: 0.006, steps: 40, draws: 4, effort: 0.4}
