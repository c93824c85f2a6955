# The outlines of things in a photograph, from colour, texture and regions.
settings:
  scale: 1              # the finest detail, in pixels; about the longer side / 500 gives the main outlines
  sensitivity: 1        # above 1 adds fainter outlines; below 1 keeps only the clearest
  evidence: boundaries  # or probability, if the image is a boundary or ridge map such as a network's output

object: {type: segment, length: [6 * $scale, 24 * $scale]}

energy:
  - {type: intensity, beta: 3 / $scale ** 2}
  - {type: count, weight: 1.2}
  - type: $evidence     # pays for each pixel of length whose probability is above the threshold
    name: data
    weight: 4 / $scale
    threshold: 0.19 / $sensitivity
    scale: $scale
  - {type: free_ends, free: 6, single: 3, epsilon: 2 * $scale}
  - {type: joints, bend: 2, gap: 5}  # a low gap cost lets joints overlap, to collect evidence twice
  - {type: no_doubling, clearance: 5 * $scale}

kernels:
  - {type: oriented_birth, weight: 3}
  - {type: extend, weight: 4}
  - {type: bridge, weight: 1}
  - {type: move_end, weight: 2}
  - {type: move_joint, weight: 1}
  - {type: split_segment, weight: 1}

solver: {type: anneal, start: 0.4, end: 0.1, steps: 50, draws: 5, effort: 0.08 / $scale ** 2}
