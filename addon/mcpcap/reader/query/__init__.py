"""The reader's `sql`."""
