"""Models and problems, written for other tools."""
