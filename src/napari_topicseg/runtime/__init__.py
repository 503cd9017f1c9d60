"""Mapping work over images, progress, cancelling, the disk cache and atomic writes."""
