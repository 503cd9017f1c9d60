"""The classes and the paint, with their undo."""
