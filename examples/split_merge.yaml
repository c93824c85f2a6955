# The discs of crowding.yaml, with splits and merges: mppkit check examples/split_merge.yaml
plugins: [cells.py, crowding.py, split_merge.py]
object: cell
window: {x: [0, 100], y: [0, 100]}
energy:
  - {type: intensity, beta: 0.01}
  - {type: crowding, weight: 5, gap: 2}
kernels:
  - birth_death
  - translate
  - {type: split_cells, spread: 5}
