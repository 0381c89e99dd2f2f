"""Written once, in the package that an auditor installs."""

from proofplay_verify.pricing import *  # noqa: F403
