"""The terminal app."""

import os

# Read once, on import. Textual paints only after a change, but at 60 each key waits for a tick or two.
os.environ.setdefault("TEXTUAL_FPS", "240")
