"""Loaders, evaluators and environments for each kind of task."""
