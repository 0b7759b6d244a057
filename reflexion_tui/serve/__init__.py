"""The notebook for other programs: over HTTP as a model, and over MCP as tools."""
