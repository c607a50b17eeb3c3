# Loads the site files named in SITEMAP_SITE, or else the sitemap.yaml in the current folder.
load_from:
  - python_module:
      module_name: sitemap_pipeline.orchestration.location
      location_name: sitemap_pipeline
