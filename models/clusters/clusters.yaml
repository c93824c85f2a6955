# The hidden centres of a clustered pattern, among stray points. Takes a table of x, and of y and z if it has them.
# The window is the points' own box unless you give one: --set 'window={x: [0, 1], y: [0, 1]}'
settings:
  variation: auto  # how much clusters differ in size, beyond chance: up to 1
  elongated: auto  # true, unless the points' errors make much of the clusters' spread
object: {type: cluster, variation: $variation, elongated: $elongated}
energy:
  - {type: unknown_intensity, name: intensity}
  - offspring
kernels:
  - {type: birth_death, weight: 2}
  - {type: birth_at_points, weight: 2}
  - {type: scaled_shift, weight: 8}
  - {type: perturb, weight: 1}
  - {type: redraw_marks, weight: 3}
  - {type: pair_shift, weight: 4}
  - {type: shared_birth, weight: 8}
  - {type: shared_birth, donors: 2, weight: 10}
  - {type: signal_split, weight: 3}
  - {type: split_lengthwise, weight: 6}
# Births at the points take no heed of tiles.
solver: {type: mcmc, tune: 60, draws: auto, update_every: 2, heat: 1, tile: 0}
