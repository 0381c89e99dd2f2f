"""Launching Dagster's jobs from commands, and watching its runs."""

import warnings

# The version of Dagster is held to one minor release, and a command's user can do nothing about these.
warnings.filterwarnings("ignore", ".* is currently in (beta|preview)")
