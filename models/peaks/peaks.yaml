# An unknown number of overlapping peaks on a smooth baseline, with unknown noise. Takes a table of x and y.
settings:
  shape: voigt  # which includes the other two, gaussian and lorentzian
object: {type: peak, shape: $shape}
energy:
  - {type: unknown_intensity, name: intensity}
  - spectrum
solver: {type: mcmc, tune: 150, draws: auto}
