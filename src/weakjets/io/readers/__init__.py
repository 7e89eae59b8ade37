"""Jets from files of any supported format, a chunk at a time."""
