"""Whether chains have mixed: ArviZ's diagnostics, and the guards that it lacks."""
