"""What to show of one text: its ends, and a map of what lies between."""
