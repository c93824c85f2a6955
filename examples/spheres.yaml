# Soft spheres in a periodic box: mppkit sample examples/spheres.yaml
object: {type: sphere, radius: [1, 2]}
window: {x: [0, 20], y: [0, 20], z: [0, 20], periodic: true}
energy:
  - {type: intensity, beta: 0.05}
  - {type: overlap, share: 20}
