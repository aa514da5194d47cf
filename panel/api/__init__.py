"""The doors to the panel: HTTP, MCP and the command line."""
