"""Between Qwen Code's session files and the neutral model."""
