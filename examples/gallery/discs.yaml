# Droplets or particles in a shadowgraph: dark discs on a bright background. Takes an image.
# mppkit sample examples/gallery/discs.yaml shadows.tif
plugins: discs.py
parameters:
  density: {type: gamma, alpha: 1, beta: 200}
object: opaque_disc
energy:
  - {type: intensity, beta: $density}
  - {type: shadows, margin: 5}
solver: {draws: auto}
