site_name: Suffuse
site_description: Fast learning on graphs by diffusion
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Which command do I need?: index.md
  - Label nodes: [classify.md, attributes.md, text.md, labels.md, find.md, numbers.md, audit.md]
  - Every day: [daily.md, cells.md, events.md, edges.md, time.md, models.md, review.md]
  - Other jobs: [cluster.md, embed.md, points.md, recommend.md, estimators.md]
  - Files and sizes: [formats.md, limits.md, scale.md]
  - Reference: [reference.md, methods.md, benchmarks.md, architecture.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            inherited_members: true
            members_order: source
            filters: ["!^_", "!^(of|choosing|place)$"]
