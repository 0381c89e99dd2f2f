"""Broker to raw uploads, to the deduplicated stage, to the main tables."""
