"""Shows an assistant's traces, and how to send them."""
