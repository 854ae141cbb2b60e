"""A run pauses at a call that nothing answers, and resumes once someone has."""
