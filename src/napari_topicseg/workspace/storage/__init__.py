"""The project on disk: opening it, saving it, and its formats."""
