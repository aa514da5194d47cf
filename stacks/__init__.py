"""What to run and how to read it: each stack describes its components to the supervisor."""
