"""Imports of files: other systems' logs, and a dead player's card."""
