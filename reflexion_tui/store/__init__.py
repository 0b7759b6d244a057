"""Runs, evidence and notebook versions in SQLite."""
