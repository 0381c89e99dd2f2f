"""Whether the books balance, how fresh they are, and what may be dropped."""
