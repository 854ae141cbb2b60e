"""Settings, URLs, the Celery app and the faultcap entry point."""
