"""Running policies against simulated arms, compiled."""
