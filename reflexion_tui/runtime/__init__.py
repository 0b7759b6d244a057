"""An open workspace: its loaded models, and the starting, recording and resuming of runs."""
