"""When the notebook changes: a lesson is drafted, kept, widened or dropped."""
