"""Gates and circuits: their matrices, their simulation, their files and their drawings."""
