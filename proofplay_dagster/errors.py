"""The one exception that reaches a user as a sentence rather than as a stack trace."""

from proofplay_verify.errors import ProofplayError

__all__ = ["ProofplayError"]
