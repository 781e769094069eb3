"""The search of the `best` preset, which spends a time limit on further members."""
