"""The notebook: its text, retrieval from it, and its upkeep."""
