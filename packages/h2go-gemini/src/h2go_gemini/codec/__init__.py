"""Between Gemini CLI's session files and the neutral model."""
