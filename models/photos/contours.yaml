# The outlines of things in a photograph, from colour, texture and regions.
settings:
  scale: 1              # the finest detail, in pixels; about the longer side / 500 gives the main outlines
  sensitivity: 1        # above 1 adds fainter outlines; below 1 keeps only the clearest
  evidence: boundaries  # or probability, if the image is a boundary or ridge map such as a network's output

object: {type: segment, length: [4 * $scale, 24 * $scale]}

energy:
  - {type: intensity, beta: 3 / $scale ** 2}
  - {type: count, weight: 0.2}
  - type: $evidence     # pays for each pixel of length whose probability is above the threshold
    name: data
    weight: 4 / $scale
    threshold: 0.18 / $sensitivity
    scale: $scale
  - {type: network_ends, loose: 3.5, branch: 1.4, epsilon: 2 * $scale}
  - {type: joints, bend: 1.5, gap: 2}
  - {type: no_doubling, clearance: 2.5 * $scale}
  - {type: retracing, weight: 3.5 / $scale, within: 4 * $scale}  # takes back what a pixel can earn twice

kernels:
  - {type: oriented_birth, weight: 5}
  - {type: extend, weight: 4}
  - {type: bridge, weight: 1}
  - {type: move_end, weight: 2}
  - {type: move_joint, weight: 1}
  - {type: split_segment, weight: 1}

solver: {type: anneal, start: 1, end: 0.1, steps: 50, draws: 5, effort: 0.11 / $scale ** 2}
