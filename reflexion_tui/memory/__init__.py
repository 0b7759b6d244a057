"""What has been learned: the notebook, and how lessons are recalled, proven, kept and dropped."""
