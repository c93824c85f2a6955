# Thin, smooth curves in clutter, followed across their gaps.
settings:
  scale: auto     # the curves' width in pixels
  polarity: auto  # bright or dark
  sensitivity: 1  # above 1 keeps shorter and more broken curves; below 1, only the clearest
  specimen: auto  # leaves out frames, padding, scale bars and the like; all takes the whole picture

scale: $scale     # the pixels to one unit of the lengths below
object: {type: segment, length: [5, 16]}

energy:
  - {type: intensity, beta: 21}
  - type: ridges    # pays for each pixel of length whose evidence, from 0 to 1, is above the threshold
    weight: 1.08
    threshold: 0.485 / $sensitivity ** 0.3
    polarity: $polarity
    specimen: $specimen
    fewest: 30
    across: 0.5
    along: 1.5
    flank: 2.2
    full: 3.7
    relative: 0.72
    crest: 0.7
  - {type: free_ends, weight: 1 / $sensitivity ** 0.3, free: 7.2, single: 3.6, epsilon: 2}
  - {type: joints, bend: 5.7, gap: 2.4}
  - {type: no_doubling, clearance: 2.5}

kernels:
  - {type: oriented_birth, weight: 8}
  - {type: extend, weight: 20, tries: 5}
  - {type: bridge, weight: 2}
  - {type: move_end, weight: 3}
  - {type: move_joint, weight: 1}
  - {type: split_segment, weight: 1}

outputs: [{type: link, contact: 4}]

solver: {type: anneal, start: 0.8 / $sensitivity ** 0.3, end: 0.17, steps: 50, draws: 4, effort: 4.6}
