"""What `h2go config` and the conversions show and ask about config."""
