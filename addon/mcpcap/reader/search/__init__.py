"""The reader's `pattern`."""
