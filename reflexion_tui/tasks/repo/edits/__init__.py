"""Applying the edits in a reply. `applier.edited` is the way in."""
