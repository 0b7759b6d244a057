"""Runs inside the repository's own interpreter, as `reflexion_probe`, and reports on each test.

It may use nothing but the standard library of Python 3.7, and pytest where pytest loads it.
"""
