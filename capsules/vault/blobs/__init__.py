"""Where large payloads, snapshots and the erasure log are kept: in files, or in S3."""
