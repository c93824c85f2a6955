# Points of light that may overlap: single molecules, smFISH spots and stars, in an image or a z-stack.
settings:
  psf: auto         # a Gaussian's sigma in pixels, or [x, y, z], or the file of a measured spot
  oversampling: 1   # that file's samples to a pixel
  gain: auto        # photons = gain x (value - offset); each is a number, or the file of a map
  offset: auto
  variance: auto    # the file of a map of each pixel's variance
  least_snr: 8      # how far a spot must stand out from a texture
  spacing: auto     # the background may change over this many pixels
  margin: 0         # spots may lie this many pixels beyond the border
  dimensions: auto  # 2 takes a stack's pages as the frames of a movie
  cells: null       # a label image, such as `nuclei` writes, in whose cells to count the spots

parameters:
  density: {type: gamma, alpha: 1, beta: 30, initial: 0.005}
object: {type: spot, dimensions: $dimensions}
energy:
  - {type: intensity, beta: $density}
  - type: light
    psf: $psf
    oversampling: $oversampling
    gain: $gain
    offset: $offset
    variance: $variance
    least_snr: $least_snr
    spacing: $spacing
    margin: $margin
kernels:
  - {type: birth_death, weight: 3}
  - {type: residual_birth, weight: 0.3}
  - {type: gauss_newton, all_marks: false, fixed_width: true, weight: 2.7}
  - {type: fresh_marks, fixed_width: true, weight: 2}
  - {type: scaled_shift, weight: 2}
  - {type: scaled_nudge, fixed_width: true, weight: 2.5}
  - {type: pair_shift, fixed_width: true, weight: 1}
  - {type: signal_split, fixed_width: true, weight: 6}
  - {type: signal_split, weight: 0.6}
solver: {type: mcmc, heat: 1.3, tune: 16, draws: auto, first_draws: 100, pilot_size: 50000}
chains: 2
outputs:
  - {type: cell_counts, labels: $cells}
