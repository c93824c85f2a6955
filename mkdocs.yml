site_name: mppkit
site_description: Bayesian inference for an unknown number of objects, with marked point processes
exclude_docs: |
  *.py
  __pycache__/
watch: [examples, mppkit, models, diagnostics]

theme:
  name: material
  font: false  # the site requests nothing from other hosts
  icon:
    logo: material/scatter-plot
  palette:
    primary: blue grey
    accent: deep orange
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.follow

extra:
  generator: false
  polyfills: [iframe-worker.js]  # without this, the offline plugin loads one from another host
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - offline  # the site opens from disk, without a server
  - search:
      separator: '[\s\-.,:()\[\]]+'  # so that `sample` finds `mpp.sample(...)`
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              returns_multiple_items: false
              returns_named_value: false
            extensions: [docs/griffe_extensions.py]
            filters: ["!^_", "!^model_"]
            heading_level: 3
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true

nav:
  - Home: index.md
  - Tutorials:
      - first-run.md
      - inference.md
      - pymc.md
      - writing-a-model.md
      - forest.md
      - posterior.md
      - dimensions.md
  - Models:
      - Spots, peaks and clusters:
          - spots.md
          - peaks.md
          - clusters.md
      - Blobs and lines in images:
          - nuclei.md
          - curves.md
          - cracks.md
          - contours.md
          - grouping.md
          - reading-images.md
      - Point patterns:
          - gibbs.md
  - Gallery:
      - gallery/README.md
      - gallery/changepoints.md
      - gallery/mixture.md
      - gallery/sinusoids.md
      - gallery/voronoi.md
      - gallery/bands.md
      - gallery/discs.md
      - gallery/layers.md
      - gallery/calcium.md
      - gallery/galaxies.md
  - Reference:
      - Running models:
          - reference.md
          - images.md
          - scale.md
      - Building models:
          - observations.md
          - distributions.md
          - kinds.md
          - real-data.md
          - hooks.md
      - Results and checks:
          - diagnostics.md
          - catalogue.md
          - cells.md
          - evidence.md
          - check.md
          - scoring.md
      - Point patterns:
          - fit.md
          - goodness.md
          - spatstat.md
      - The project:
          - benchmarks.md
          - architecture.md
  - API:
      - api/index.md
      - api/running.md
      - api/model.md
      - api/objects.md
      - api/terms.md
      - api/observations.md
      - api/distributions.md
      - api/kernels.md
      - api/solvers.md
      - api/diagnostics.md
      - api/patterns.md
      - api/images.md
      - api/scoring.md
      - api/compiled.md
      - api/extending.md
      - api/builtin-signals.md
      - api/builtin-images.md
      - api/builtin-gibbs.md
