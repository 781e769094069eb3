"""Makes a plan from a table and the options, or stops with suggestions."""
