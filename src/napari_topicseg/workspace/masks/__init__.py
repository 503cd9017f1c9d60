"""Folders of masks from elsewhere, read as ground truth or imported as paint."""
