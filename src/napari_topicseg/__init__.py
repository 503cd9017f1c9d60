"""Turn a folder of images into segmentations."""
