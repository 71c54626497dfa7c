"""Temperature, truncation and draws."""
