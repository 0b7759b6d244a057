"""Reading a short answer out of a reply, and comparing it with the right one."""
