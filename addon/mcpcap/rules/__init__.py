"""Load, check and match the rules."""
