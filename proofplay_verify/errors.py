"""The one exception that reaches a user as a sentence rather than as a stack trace."""


class ProofplayError(Exception):
    """Something a user can put right. The message names the place, the cause and the way out."""
