"""Discovered topics and segments, and turning them into paint."""
