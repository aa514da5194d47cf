"""What plays on the server."""
