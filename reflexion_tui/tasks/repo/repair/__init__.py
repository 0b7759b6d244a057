"""Repair with evidence: small edits to the statements that the failing tests run."""
