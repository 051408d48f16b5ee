"""Text to a checked tree, and the tree to point values and bounds."""
