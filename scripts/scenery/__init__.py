"""Drawing the sample's country scenes."""
