"""Who may do what: accounts, logins, and the guard before every route."""
