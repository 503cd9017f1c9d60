"""The images of the open folder, and the one that is on show."""
