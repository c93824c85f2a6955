# Bright round cells: mppkit sample examples/cells.yaml IMAGE
plugins: [cells.py, crowding.py]
object: {type: cell, radius: [4, 12]}
energy:
  - {type: intensity, beta: 0.1}
  - {type: cell_contrast, weight: 10}
  - {type: crowding, weight: 20}
solver: {type: anneal, start: 1.5, end: 0.05}
