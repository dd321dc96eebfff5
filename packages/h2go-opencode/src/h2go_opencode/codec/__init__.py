"""Between the harness's own format and the neutral model."""
