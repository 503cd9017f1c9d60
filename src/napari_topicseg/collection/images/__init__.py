"""Lazy images from files and arrays, with their axes, channels, spacing and brightness."""
