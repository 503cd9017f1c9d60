"""The napari widgets and layers, which turn clicks into workspace calls."""
