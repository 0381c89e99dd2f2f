"""Judged airings added up by day, window and screen, and their rollups."""
