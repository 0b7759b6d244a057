"""Finding the program behind the right calls, with no model."""
