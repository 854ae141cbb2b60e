"""How the files that people edit are read and written."""
