"""Implements `against`, which tells a regression from luck by repeating failures on both Specs."""
