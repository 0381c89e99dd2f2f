"""Written once, in the package that an auditor installs."""

from proofplay_verify.opening import *  # noqa: F403
