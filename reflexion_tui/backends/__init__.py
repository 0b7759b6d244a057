"""Models behind one streaming interface, and how they reach the machine."""
