# Points of light that may overlap: single molecules, smFISH spots and stars, in an image or a z-stack.
settings:
  psf: auto         # a Gaussian's sigma in pixels, or [x, y, z], or the file of a measured spot
  oversampling: 1   # that file's samples to a pixel
  gain: auto        # photons = gain x (value - offset)
  offset: auto
  spacing: auto     # the background may change over this many pixels
  margin: 0         # spots may lie this many pixels beyond the border
  dimensions: auto  # 2 takes a stack's pages as the frames of a movie
  cells: null       # a label image, such as `nuclei` writes, in whose cells to count the spots

parameters:
  density: {type: gamma, alpha: 1, beta: 30, initial: 0.005}
object: {type: spot, dimensions: $dimensions}
energy:
  - {type: intensity, beta: $density}
  - {type: light, psf: $psf, oversampling: $oversampling, gain: $gain, offset: $offset, spacing: $spacing, margin: $margin}
kernels:
  - {type: residual_birth, weight: 1}
  - {type: scaled_shift, weight: 3}
  - {type: pair_shift, weight: 4}
  - {type: signal_split, weight: 6}
solver: {type: mcmc, heat: 2, tune: 100, draws: auto}
chains: 2
outputs:
  - {type: cell_counts, labels: $cells}
