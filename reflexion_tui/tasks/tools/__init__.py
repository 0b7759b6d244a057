"""Tasks that are carried out with tools."""
