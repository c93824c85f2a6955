# Thin, smooth curves in clutter, followed across their gaps.
settings:
  scale: 1          # the curves' width in pixels; every length below grows with it
  polarity: bright  # or dark
  sensitivity: 1    # above 1 keeps shorter and more broken curves; below 1, only the clearest

object: {type: segment, length: [5 * $scale, 16 * $scale]}

energy:
  - {type: intensity, beta: 21 / $scale ** 2}
  - type: ridges    # pays for each pixel of length whose evidence, from 0 to 1, is above the threshold
    weight: 1.08 / $scale
    threshold: 0.485 / $sensitivity ** 0.3
    polarity: $polarity
    across: 0.5 * $scale
    along: 1.5 * $scale
    flank: 2.2 * $scale
    full: 3.7
    relative: 0.72
    crest: 0.7
  - {type: free_ends, weight: 1 / $sensitivity ** 0.3, free: 7.2, single: 3.6, epsilon: 2 * $scale}
  - {type: joints, bend: 5.7, gap: 2.4}
  - {type: no_doubling, clearance: 2.5 * $scale}

kernels:
  - {type: oriented_birth, weight: 5}
  - {type: extend, weight: 45, tries: 5}
  - {type: bridge, weight: 1}
  - {type: move_end, weight: 3}
  - {type: move_joint, weight: 1}
  - {type: split_segment, weight: 1}

solver: {type: anneal, start: 0.86 / $sensitivity ** 0.3, end: 0.1, effort: 0.75 / $scale}
