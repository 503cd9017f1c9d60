"""From classes to objects: splitting, editing, measuring and outlining."""
