"""The sandbox's own processes. Standard library only: the user's interpreter runs them."""
