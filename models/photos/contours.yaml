# The outlines of things in a photograph, from colour, texture and regions.
settings:
  scale: auto           # the finest detail, in pixels; auto is a large photograph's longer side / 500
  sensitivity: 1        # above 1 adds fainter outlines; below 1 keeps only the clearest
  evidence: boundaries  # or probability, if the image is a boundary or ridge map such as a network's output
  specimen: auto        # leaves out frames, padding, scale bars and the like; all takes the whole picture

scale: $scale           # the pixels to one unit of the lengths below
object: {type: segment, length: [4, 18]}

energy:
  - {type: intensity, beta: 12}
  - {type: count, weight: 0.2}
  - type: $evidence     # pays for each pixel of length whose probability is above the threshold
    name: data
    weight: 4
    threshold: 0.163 / $sensitivity
    specimen: $specimen
    fewest: 1200
  - {type: network_ends, loose: 2.7, branch: 1.1, epsilon: 2}
  - {type: joints, bend: 1.5, gap: 2}
  - {type: no_doubling, clearance: 2.5, angle: 1.1}
  - {type: retracing, weight: 4.2, within: 4.7}  # takes back what a pixel can earn twice

kernels:
  - {type: oriented_birth, weight: 4}
  - {type: extend, weight: 3, tries: 12, turn: 0.5, greed: 1}
  - {type: bridge, weight: 1}
  - {type: move_end, weight: 4}
  - {type: move_joint, weight: 0.6}
  - {type: split_segment, weight: 0.7}

solver: {type: anneal, start: 1.05, end: 0.16, steps: 30, draws: 3, effort: 0.022}
