"""How long things are kept: versioned policies, pins, and the job that applies them."""
