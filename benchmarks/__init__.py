"""Each module measures Faultcap against a reference in one run: make bench-NAME."""
