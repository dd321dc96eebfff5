"""Between Cline's files and the neutral model."""
