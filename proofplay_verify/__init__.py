"""Checks Proofplay's evidence files, and installs alone. `docs/finance/evidence.md` is its manual.

The server imports the file's format and the arithmetic of money from here, so both are written once.
"""

__version__ = "0.1.0"
