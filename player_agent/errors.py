"""The one exception that the agent raises at its user."""


class AgentError(Exception):
    """Something a user can put right. The message names the cause and the way out."""
