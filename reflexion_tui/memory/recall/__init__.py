"""Which lessons a prompt gets. It reads lessons and changes none."""
