"""The papers' experiments, on any labelled folder."""
