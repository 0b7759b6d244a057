"""What the next trial sees after a failure. Each strategy is one file, and one line in `registry`."""
