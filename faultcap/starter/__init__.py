"""The first target and recipe for a project, as `faultcap init` writes them."""
