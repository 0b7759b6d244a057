"""What the next trial sees after a failure. Each strategy is one class, and one line in `registry`."""
