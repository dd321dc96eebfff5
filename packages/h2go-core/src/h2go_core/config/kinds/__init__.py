"""For each kind of item, the reading and writing that several harnesses share."""
