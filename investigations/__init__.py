"""From an anomaly to a regression case."""
