"""Holds what the forms that edit stored data share: fields, diffs and merging."""
