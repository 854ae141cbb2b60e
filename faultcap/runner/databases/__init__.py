"""A target's databases: their servers, and what Faultcap reads from them past the tap."""
