"""Comparing strategies and measuring lessons."""
