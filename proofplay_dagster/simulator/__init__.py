"""Simulated screens: real agents on a virtual clock, and a bulk generator of the full load."""
