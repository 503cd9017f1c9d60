"""Our layers in the viewer, and the mouse and keys that act on them."""
