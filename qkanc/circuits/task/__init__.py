"""What a search is asked for, and how the circuits that it finds are ranked."""
