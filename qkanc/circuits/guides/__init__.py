"""Networks that are trained once, saved, and guide the beam on any map and for any target."""
