"""Trained taggers: scoring, serialization and export."""
