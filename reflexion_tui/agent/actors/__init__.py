"""The actor attempts a task: in one reply, or in steps of thought, action and observation."""
