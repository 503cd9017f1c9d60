"""What an image looks like, without labels: one file per modality, and vocabularies."""
