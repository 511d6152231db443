"""Grid worlds: the map language, its rules, and the built-in maps."""
