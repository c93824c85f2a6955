format: 1
parameters:
  typical_width: {type: log_logistic, initial: 17.41388445154419, median: 17.41388445154419, spread: 1.0, low: 1.5, high: 
      149.5}
  width_spread: {type: uniform, initial: 0.12, low: 0.08, high: 0.6}
  typical_tails: {type: uniform, low: -0.3, high: 1.3}
  density: {type: exponential, lam: 15.0}
  noise: {type: log_logistic, median: 0.3280974512663977, spread: 0.5, low: 0.005326, high: 53.26}
  baseline_decay: {type: uniform, low: 0.05, high: 0.8}
object:
  type: peak
  shape: voigt
  height: {type: log_logistic, median: 13.315, spread: 1.0, low: 0.16404872563319886, high: 159.78}
  width: {type: log_logistic, median: $typical_width, spread: $width_spread, low: 1.5, high: 74.75}
  tails: {type: normal, mu: $typical_tails, sigma: 0.25}
energy:
  - {type: unknown_intensity, weight: 1.0, name: intensity, beta: $density, count: 20.0}
  - type: spectrum
    weight: 1.0
    noise: {type: normal, sigma: $noise}
    background: {type: polynomial, mu: 2.05, sigma: 26.63, decay: $baseline_decay, degree: 15}
    margin: 0.0
    noise_grows: false
    floor: 0.032809745126639776
kernels:
  - {type: birth_death, weight: 6.0, map: auto, floor: 0.1}
  - type: perturb
    weight: 4.0
    marks: [tails]
    step: 0.1
  - {type: scaled_shift, weight: 16.0}
  - {type: pair_shift, weight: 10.0}
  - {type: refit, weight: 8.0, followers: 1}
  - {type: refit, weight: 10.0, followers: 2}
  - {type: refit, weight: 6.0, followers: 3}
  - {type: signal_split, weight: 10.0}
solver: {type: mcmc, draws: 10, sweep: 1000, thin: 1, tile: 0.0, tune: 10, temperature: 1.0, heat: 1.0}
outputs: []
chains: 2
seed: 1
