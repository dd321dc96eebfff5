"""Parsing and changing the text of JSON, TOML and front matter. Nothing here knows what the values mean."""
