"""The Reflexion loop and the roles that it drives."""
