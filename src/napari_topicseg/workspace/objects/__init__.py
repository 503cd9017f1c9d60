"""The classes that are counted as objects, their edits, and the tables of image and folder."""
