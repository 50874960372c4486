"""What samplers and bandits both need: compiling, seeding, parallel runs and safe output."""
