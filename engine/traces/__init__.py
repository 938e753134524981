"""Reads OpenTelemetry traces of other apps, and turns them into run logs."""
