"""The shapes of a job's output: a label, fields, SQL or free text."""
