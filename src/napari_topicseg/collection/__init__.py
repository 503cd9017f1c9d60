"""Folders, image decoding, masks and legends."""
