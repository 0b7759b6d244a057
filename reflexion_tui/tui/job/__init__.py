"""The screens for a job. They import nothing heavy: the work is done on the jobs' thread."""
