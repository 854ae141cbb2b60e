"""The processes behind `faultcap serve` and `faultcap worker`."""
