"""The REST API. The routes are in `resources/`, and the modules here are what they share."""
