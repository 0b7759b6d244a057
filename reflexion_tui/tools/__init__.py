"""The tools that an actor may call, tried on a copy of what they change."""
