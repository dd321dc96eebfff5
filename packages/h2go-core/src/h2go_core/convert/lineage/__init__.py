"""Which session was copied to which, and what follows from that: reuse, the exact way back, and undo."""
