"""The operator's side: settings, the page, HTTP routes, access control and the command line."""
