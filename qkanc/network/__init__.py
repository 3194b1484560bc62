"""The model, resolved against its training rows."""
