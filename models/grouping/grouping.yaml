# Groups a photograph's edges by information-based clustering: each figure's outline, and the rest.
settings:
  # outlines, boundaries, canny, contours, or a file: a CSV of segments, or boundary probabilities
  edgels: outlines
  clusters: 4     # at most
  scale: auto     # the finest detail, in pixels; auto is a large photograph's longer side / 500
  specimen: auto  # leaves out frames, padding, scale bars and the like; all takes the whole picture

object: {type: edgel, source: $edgels, scale: $scale, specimen: $specimen}

energy:
  # Edgels on the outline of one figure belong together. The others group by colour and nearness.
  - type: closure
    otherwise: [colour, proximity]
  # The paper's similarity, on the grey levels beside three edgels, is {type: spread, order: 3}.

solver:
  type: iclust
  clusters: $clusters
  end: 0.04     # the final temperature: the lower, the harder the clusters
  anneal: true  # false starts at random, at the final temperature
