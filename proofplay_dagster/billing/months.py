"""Written once, in the package that an auditor installs."""

from proofplay_verify.months import *  # noqa: F403
