"""The standard library, installed as `qkanc.stdlib`."""
