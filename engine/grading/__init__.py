"""Grades a played run by its checks and expectations."""
