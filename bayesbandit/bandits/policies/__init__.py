"""Each policy, stated plainly. The simulator's speed tricks live apart, in ``simulator``."""
