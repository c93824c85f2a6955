# The model of Huang, Sang and Tang, "Approximation of Salient Contours in Cluttered Scenes", as close to the
# paper as is stable:  mppkit sample examples/paper.yaml examples/curves.png
# docs/curves.md lists the differences. The built-in `curves` is faster and more accurate.
object: {type: segment, length: [9, 17]}

energy:
  - {type: intensity, beta: 1}
  - {type: count, weight: 0.13}                                # omega_0; the paper has 20
  - {type: free_ends, free: 2.3, single: 2.2, epsilon: 2.5}    # omega_1 and omega_2: 220 and 40
  - {type: disc_overlaps, attraction: -2.7, repulsion: 5.6}    # omega_a and omega_r: -10000 and 10000
  - {type: mean_along, weight: 2.9, t1: 0.41, t2: 0.94, blur: 0.7}  # omega_d: 10. For photographs, welch_contrast
  - {type: no_doubling, clearance: 2.5}                        # not in the paper, whose energy has no minimum

kernels:
  - {type: birth_death, weight: 2}  # births follow the grey level
  - {type: modify, length: 2, angle: 0.2618}

solver: {type: anneal, schedule: logarithmic, start: 3, end: 0.3, effort: 2}
