"""The Reflexion loop, and the model calls, budgets and prompts beneath it."""
