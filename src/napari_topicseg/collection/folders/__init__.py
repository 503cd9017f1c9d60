"""Which files in a folder are images, and where their results may go."""
