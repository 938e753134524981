"""The one owner of YAML in the client. A file means here exactly what it means to the server."""
