"""The Python interface, and the only orchestrator: commands and estimators all work through it."""
