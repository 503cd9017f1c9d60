"""One module for each format, whose `open_datasets(path)` gives its scenes."""
