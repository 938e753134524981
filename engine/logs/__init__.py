"""The run log: its steps, its stored form, and how two logs differ."""
