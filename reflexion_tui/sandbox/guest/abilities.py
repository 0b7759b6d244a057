"""What ordinary programs use, and confined code may have only where the kernel can keep it within bounds."""

LOOPBACK = "its own servers on loopback"
LOCAL_SOCKETS = "Unix sockets"
PROCESS_FILES = "its own processes in /proc"
PROCESS_GROUPS = "process groups"
TERMINALS = "pseudo-terminals"
SHARED_MEMORY = "shared memory"
FILE_MODES = "chmod and utime on its own files"

ALL = (LOOPBACK, LOCAL_SOCKETS, PROCESS_FILES, PROCESS_GROUPS, TERMINALS, SHARED_MEMORY, FILE_MODES)
