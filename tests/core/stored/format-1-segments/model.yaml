format: 1
object:
  type: segment
  length: [5.0, 16.0]
energy:
  - {type: intensity, weight: 1.0, beta: 21.0}
  - {type: ridges, weight: 1.08, threshold: 0.485, polarity: bright, across: 0.5, along: 1.5, flank: 2.2, full: 3.7, 
      relative: 0.72, crest: 0.7}
  - {type: free_ends, weight: 1.0, epsilon: 2.0, free: 7.2, single: 3.6}
  - {type: joints, weight: 1.0, bend: 5.7, gap: 2.4}
  - {type: no_doubling, weight: 1.0, clearance: 2.5, angle: 0.7}
kernels:
  - {type: oriented_birth, weight: 5.0, floor: 0.05}
  - {type: extend, weight: 45.0, turn: 0.4, tries: 5, greed: 1.5}
  - {type: bridge, weight: 1.0}
  - {type: move_end, weight: 3.0}
  - {type: move_joint, weight: 1.0}
  - {type: split_segment, weight: 1.0}
solver: {type: anneal, draws: 3, sweep: 2000, thin: 1, tile: 0.0, schedule: geometric, start: 0.86, end: 0.1, steps: 8, 
    effort: 0.75}
outputs:
  - {type: link}
chains: 2
seed: 1
