"""Samples: a per-jet table in memory, and constituents that are read block by block."""
