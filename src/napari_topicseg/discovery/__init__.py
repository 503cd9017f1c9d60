"""Finding classes with no labels: many segmentations, topic models and ranking."""
