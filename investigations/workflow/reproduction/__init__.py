"""An investigation's recipe: its versions, and running it."""
