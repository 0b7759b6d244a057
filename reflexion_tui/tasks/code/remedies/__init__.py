"""What `auto` can do for a Python function: draft a lesson as code, and keep a solution as an example."""
