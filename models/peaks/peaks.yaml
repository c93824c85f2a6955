# An unknown number of overlapping peaks on a smooth baseline, with unknown noise. Takes a table of x and y.
settings:
  shape: voigt  # which includes gaussian and lorentzian; or skewed
object: {type: peak, shape: $shape}
energy:
  - {type: unknown_intensity, name: intensity}
  - spectrum
kernels:
  - {type: birth_death, weight: 6}
  - {type: perturb, marks: [tails], weight: 4}
  - {type: perturb, weight: 3}
  - {type: scaled_shift, weight: 16}
  - {type: pair_shift, weight: 10}
  - {type: refit, followers: 1, weight: 8}
  - {type: refit, followers: 2, weight: 10}
  - {type: refit, followers: 3, weight: 6}
  - {type: signal_split, weight: 10}
# No heat: the unknown noise cools the start by itself, and hot chains pass the baseline off as broad peaks.
solver: {type: mcmc, tune: 150, draws: auto, heat: 1}
