"""Running a repository's tests, and learning how each one ended."""
