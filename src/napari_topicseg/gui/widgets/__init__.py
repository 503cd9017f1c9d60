"""The four dock widgets. They show the workspace, and hold no state of their own."""
