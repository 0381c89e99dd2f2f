load_from:
  - python_module:
      module_name: proofplay_dagster.definitions
      location_name: proofplay
