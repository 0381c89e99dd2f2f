"""Launching Dagster's jobs from commands, and watching its runs."""
