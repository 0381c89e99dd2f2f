"""Written once, in the package that an auditor installs."""

from proofplay_verify.ranges import *  # noqa: F403
