"""Other programs: running them, and telling whether they still run."""
