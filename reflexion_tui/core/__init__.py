"""Values, events and Protocols. No I/O."""
