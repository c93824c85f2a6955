# Points that keep their distance: a Strauss process on the unit square. Needs no image.
object: point
window: {x: [0, 1], y: [0, 1]}  # add `periodic: true` for a torus
energy:
  - {type: intensity, beta: 200}  # points per unit area, were there no interaction
  - {type: strauss, gamma: 0.5, r: 0.05}  # each pair within r multiplies the density by gamma
solver: {type: mcmc, tune: 100, draws: 1000}
