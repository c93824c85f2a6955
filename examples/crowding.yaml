# Discs that keep apart. Needs no image: mppkit sample examples/crowding.yaml
plugins: [cells.py, crowding.py]
object: cell
window: {x: [0, 100], y: [0, 100]}
energy:
  - {type: intensity, beta: 0.01}
  - {type: crowding, weight: 5, gap: 2}
