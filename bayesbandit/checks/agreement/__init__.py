"""Whether a sampler's draws agree with those of a reference, such as NUTS."""
