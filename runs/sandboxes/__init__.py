"""Does the server's own work for sandboxes: it relays calls to them, and ends abandoned ones."""
