"""A package, since some libraries install a `tests` of their own that would hide a bare folder."""
