"""Written once, in the package that an auditor installs."""

from proofplay_dagster.translation.language import Language
from proofplay_verify.invoices import *  # noqa: F403

ENGLISH = Language("en")
