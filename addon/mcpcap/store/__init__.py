"""Originals on disk, the reader that looks into them, and statistics."""
