# Which sources are stars, and which galaxies? Takes an image of photon counts.
# mppkit sample examples/gallery/galaxies.yaml examples/gallery/galaxies.png
plugins: galaxies.py
parameters:
  stars: {type: LogUniform, lower: 1.0e-4, upper: 0.02}  # per pixel
  galaxies: {type: LogUniform, lower: 1.0e-4, upper: 0.02}
  sky: {type: LogUniform, lower: 1, upper: 1000}
object: [star, galaxy]
energy:
  - {type: intensity, beta: {star: $stars, galaxy: $galaxies}}
  - {type: light, background: $sky}
solver: {draws: auto, sweep: 1000}
