"""Runs under the task's own interpreter, so it uses the standard library alone."""
