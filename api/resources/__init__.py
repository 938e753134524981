"""Each module here holds the routes of one resource. `api/urls.py` gives them their paths."""
