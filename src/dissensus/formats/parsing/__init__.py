"""Runs a plan on a table. It validates every row and infers nothing."""
