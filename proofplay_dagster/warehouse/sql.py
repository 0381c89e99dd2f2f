"""The warehouse's named statements are read like any others."""

from proofplay_dagster.sql import statements

__all__ = ["statements"]
