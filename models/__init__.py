"""Built-in models: each file holds a hand-written sampler beside its PyMC definition."""
