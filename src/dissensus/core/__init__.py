"""Errors, array types, the cache, safe file writes and progress reporting, for every package."""
