"""This package holds the dashboard's pages, which call the same services as the API."""
