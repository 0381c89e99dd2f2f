"""Written once, in the package that an auditor installs."""

from proofplay_verify.progress import *  # noqa: F403
