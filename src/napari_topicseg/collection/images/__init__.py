"""One plane of pixels: decoding it, scaling it and showing it."""
