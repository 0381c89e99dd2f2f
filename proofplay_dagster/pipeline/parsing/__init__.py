"""Bytes to checked lines: the protocol's grammar and other systems' formats."""
