format: 1
parameters:
  log_flux: {type: uniform, initial: 7.370469770524703, low: 4.930472842144801, high: 13.370469770524704}
  flux_spread: {type: lognormal, mu: -0.5, sigma: 0.6}
  density: {type: gamma, initial: 0.005, alpha: 1.0, beta: 30.0}
  width_x: {type: uniform, initial: 1.257856038944981, low: 0.8984685992464151, high: 1.7609984545229733}
  width_y: {type: uniform, initial: 1.3769779757762914, low: 0.9835556969830653, high: 1.927769166086808}
object:
  type: spot
  flux: {type: fluxes, mu: $log_flux, sigma: $flux_spread}
energy:
  - {type: intensity, weight: 1.0, beta: $density}
  - type: light
    weight: 1.0
    noise: {type: detector, gain: 1.2760979972290543, offset: -22.11258119942144, read_noise: 0.0}
    background:
      type: smooth
      spacing: [128.0, 128.0]
      mu: 48.0
      sigma: 74.12350795313999
      degree: 1
    saturation: 65535.0
    margin: 0.0
    psf: [$width_x, $width_y]
    oversampling: 1
    faintest: 0.7412350795314
kernels:
  - {type: residual_birth, weight: 1.0, tries: 8}
  - {type: scaled_shift, weight: 3.0}
  - {type: pair_shift, weight: 4.0}
  - {type: signal_split, weight: 6.0}
solver: {type: mcmc, draws: 8, sweep: 300, thin: 2, tile: 0.0, tune: 20, temperature: 1.0, heat: 2.0}
outputs: []
chains: 2
seed: 1
