"""Plays the commit of a published version beside the working tree, for `--against`."""
