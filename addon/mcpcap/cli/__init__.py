"""The `mcpcap` command."""
