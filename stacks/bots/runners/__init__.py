"""Other people's bots, configured from our server and brain."""
