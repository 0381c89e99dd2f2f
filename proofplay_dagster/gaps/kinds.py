"""The kinds of gap, in order of precedence. `docs/operations/gaps.md` explains each."""

KINDS = ("pipeline", "lost", "lost_start", "held", "power_cut", "dark", "silent")
