"""Assets, checks, sensors, schedules and resources: the only code that imports Dagster."""

import warnings

import dagster as dg

# The version of Dagster is held to one minor release, and commands' users can do nothing about these.
warnings.filterwarnings("ignore", category=dg.BetaWarning)
warnings.filterwarnings("ignore", category=dg.PreviewWarning)
