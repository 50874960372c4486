"""Reading the PyMC model without compiling it: its log density, and draws from its prior."""
