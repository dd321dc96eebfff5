"""Getting a conversation into another harness, and keeping track of its copies."""
