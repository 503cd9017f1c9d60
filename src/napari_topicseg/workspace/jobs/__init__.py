"""Background work, and bringing its results to the main thread."""
