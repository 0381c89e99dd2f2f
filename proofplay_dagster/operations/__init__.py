"""Keeping the system well: alerts, metrics, backups, recovery and status."""
