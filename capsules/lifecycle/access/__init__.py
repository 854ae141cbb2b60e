"""What is done to one capsule: pinning it, suppressing it, and revoking it or its references."""
