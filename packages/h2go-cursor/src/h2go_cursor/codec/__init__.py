"""From Cursor's three stores to the neutral model."""
