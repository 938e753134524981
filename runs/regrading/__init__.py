"""Grades stored conversations by today's checks, so that only what changed is paid for."""
