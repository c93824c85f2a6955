# An unknown number of overlapping peaks on a smooth baseline, with unknown noise. Takes a table of x and y.
settings:
  shape: skewed  # which includes voigt, which includes gaussian and lorentzian
object: {type: peak, shape: $shape}
energy:
  - {type: unknown_intensity, name: intensity}
  - spectrum
  - sampled
  - apart
kernels:
  - {type: birth_death, weight: 3}
  - {type: birth_at_bumps, weight: 14}
  - {type: residual_birth, tries: 32, weight: 2}
  - {type: perturb, weight: 3}
  - {type: scaled_shift, weight: 3}
  - {type: pair_shift, weight: 5}
  - {type: refit, followers: 1, alone: true, weight: 7}
  - {type: refit, followers: 2, alone: true, weight: 10}
  - {type: refit, followers: 3, alone: true, weight: 6}
  - {type: refit, followers: 1, weight: 7}
  - {type: refit, followers: 2, weight: 8}
  - {type: signal_split, weight: 7}
# No heat: the chains start from a pilot run, and hot ones would pass the baseline off as broad peaks.
solver: {type: mcmc, tune: 20, draws: auto, first_draws: 150, heat: 1}
chains: 2
