"""Scheduled e-mail: who has asked for it, what it says, and sending it once."""
