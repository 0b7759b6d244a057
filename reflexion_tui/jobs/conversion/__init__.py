"""Rules that convert a value, such as a date or a number. They are found by search, with no model."""
