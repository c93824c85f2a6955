# Networks of dark or bright lines, with their widths: cracks, vessels, roads, fibres.
settings:
  scale: 1        # 1 suits lines 1 to 7 pixels wide; 2 suits 2 to 14, and so on
  polarity: dark  # or bright
  sensitivity: 1  # above 1 adds fainter and shorter lines; below 1 keeps only the clearest

object: {type: segment, length: [5 * $scale, 22 * $scale], width: [$scale, 10 * $scale]}

energy:
  - {type: intensity, beta: 14 / $scale ** 2}
  - {type: count, weight: 0.1}
  - type: ridges  # pays for each pixel of length whose evidence, from 0 to 1, is above the threshold
    weight: 1 / $scale
    threshold: 0.37 / $sensitivity ** 0.3
    polarity: $polarity
    across: 1.15 * $scale
    along: 3 * $scale
    flank: 6 * $scale
    full: 5
    relative: 0.2
  - {type: line_width, weight: 2}
  - {type: network_ends, weight: 1 / $sensitivity ** 0.3, loose: 5.2, branch: 3.3, epsilon: 2 * $scale}
  - {type: joints, bend: 6, gap: 2}
  - {type: no_doubling, clearance: 5.5 * $scale, angle: 0.75}

kernels:
  - {type: oriented_birth, weight: 14}
  - {type: extend, weight: 14}
  - {type: bridge, weight: 1}
  - {type: move_end, weight: 2}
  - {type: move_joint, weight: 1}
  - {type: split_segment, weight: 1}
  - {type: perturb, marks: [width], weight: 2}

outputs: [network, strokes]

solver: {type: anneal, start: 0.75 / $sensitivity ** 0.2, end: 0.08, steps: 100, draws: 5, effort: 0.12 / $scale}
