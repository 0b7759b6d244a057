"""Loading tasks, and a folder for each kind: its evaluator, and its own actor and remedies."""
