"""The Reflexion loop, with its actors, its reflector, its strategies and its calls to a model."""
