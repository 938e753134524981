"""Holds the Celery app, the loop that plays runs, and the serve command."""
