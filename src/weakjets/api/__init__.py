"""The public functions that accept users' input, and call the core."""
