"""Evidence on whether a sampler is right, gathered into a Report."""
