"""The model, its segmentations and their scores."""
