"""Search for short quantum circuits."""
