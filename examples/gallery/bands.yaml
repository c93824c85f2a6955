# One catalogue from three images of photon counts. Positions are in the pixels of g.
# mppkit sample examples/gallery/bands.yaml --data g=g.tif --data r=r.tif --data i=i.tif
plugins: bands.py
parameters:
  density: {type: gamma, alpha: 2, beta: 200}
  sky_g: {type: halfnormal, sigma: 200}
  sky_r: {type: halfnormal, sigma: 200}
  sky_i: {type: halfnormal, sigma: 200}
object: star
energy:
  - {type: intensity, beta: $density}
  - {type: band, name: g, redness: -1, sigma: 1.3, background: $sky_g}
  - {type: band, name: r, redness: 0, sigma: 1.6, background: $sky_r, pixels: {size: 1.5}, pixel_area: 2.25}
  - {type: band, name: i, redness: 1, sigma: 2.0, background: $sky_i, pixels: {size: 2, origin: 0.2}, pixel_area: 4}
solver: {draws: auto}
