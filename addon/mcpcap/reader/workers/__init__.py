"""The processes in which the reader works."""
