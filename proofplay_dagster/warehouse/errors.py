"""Why the warehouse did not do as it was asked."""

from proofplay_dagster.errors import ProofplayError


class WarehouseUnavailable(ProofplayError):
    """No answer came. A write may or may not have happened."""


class Superseded(WarehouseUnavailable):
    """The writer has lost its lock, and its write was refused. The work can be run again."""


class AnotherHome(ProofplayError):
    """The warehouse is written from another home. This one can only read it."""
