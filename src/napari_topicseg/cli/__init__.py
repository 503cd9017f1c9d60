"""The topicseg command."""
