"""What one mcpcap process owns, whatever its transport."""
