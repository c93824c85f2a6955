# Networks of dark or bright lines, with their widths: cracks, vessels, roads, fibres.
settings:
  scale: auto     # 1 suits lines 1 to 7 pixels wide; 2 suits 2 to 14, and so on
  polarity: auto  # bright or dark
  sensitivity: 1  # above 1 adds fainter and shorter lines; below 1 keeps only the clearest
  specimen: auto  # leaves out frames, padding, scale bars and the like; all takes the whole picture

scale: $scale     # the pixels to one unit of the lengths below
object: {type: segment, length: [5, 22]}

energy:
  - {type: intensity, beta: 1.7}
  - {type: count, weight: 0.1}
  - type: ridges  # pays for each pixel of length whose evidence, from 0 to 1, is above the threshold
    weight: 1
    threshold: 0.37 / $sensitivity ** 0.3
    polarity: $polarity
    specimen: $specimen
    fewest: 700
    across: 1.15
    along: 3
    flank: 6
    full: 5
    relative: 0.2
    calm: 1
  - {type: network_ends, weight: 1 / $sensitivity ** 0.3, loose: 5.2, branch: 3.3, epsilon: 2}
  - {type: joints, bend: 6, gap: 2}
  - {type: no_doubling, clearance: 5.5, angle: 0.75}

kernels:
  - {type: oriented_birth, weight: 3.2}
  - {type: extend, weight: 7.5, tries: 18, turn: 0.55, greed: 1.9}
  - {type: bridge, weight: 1.6}
  - {type: move_end, weight: 5.5}
  - {type: move_joint, weight: 1.3}
  - {type: split_segment, weight: 0.6}

outputs: [{type: widths, widest: 10}, {type: network, contact: 8}, strokes]

solver: {type: anneal, start: 1.3 / $sensitivity ** 0.2, end: 0.1, steps: 30, draws: 3, effort: 0.15}
