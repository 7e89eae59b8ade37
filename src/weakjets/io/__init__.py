"""Reading users' files, and writing the package's own formats atomically."""
