"""What carries players to the server."""
