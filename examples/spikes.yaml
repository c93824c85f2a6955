# A neuron's spikes over ten seconds: none within 20 ms of another, and few within 60 ms.
# mppkit sample examples/spikes.yaml
object: point
window: {x: [0, 10]}
energy:
  - {type: intensity, beta: 12}
  - {type: hardcore, h: 0.02}
  - {type: strauss, gamma: 0.3, r: 0.06}
