"""Reading configs: YAML as people type it, overrides, and validation with clear errors."""
