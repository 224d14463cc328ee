"""A log: its ends without colour or redraws, and the passages around its failures."""
