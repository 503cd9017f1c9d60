"""Small Qt pieces that the four widgets share. They know nothing of napari's layers."""
