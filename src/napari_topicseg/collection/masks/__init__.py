"""Masks and their classes: finding them, settling what they mean, reading and writing them."""
