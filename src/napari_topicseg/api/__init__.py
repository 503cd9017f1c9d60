"""The verbs on folders and on arrays, which the top level of the package offers."""
