"""Transcripts for people. `blocks` decides what is shown and makes it safe; each other module draws that one way."""
