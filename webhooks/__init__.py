"""Tells a workspace's receivers what happened. `recording.record_event` is the way in."""
