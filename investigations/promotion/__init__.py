"""An investigation's last step: the checklist, and adding its case to the corpus."""
