"""Pi's session files, apart from where they are kept."""
