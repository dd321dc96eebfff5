"""Whether cost follows what is asked: the end of a long session, and each command and tool at 1x and 10x."""
