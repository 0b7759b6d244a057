"""Taking what the notebook has learned to another tool, and merging in a colleague's."""
