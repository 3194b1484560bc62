"""Machine code for the loops over rows."""
