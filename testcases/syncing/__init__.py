"""Keeps an assistant in step with a suite file by push and pull, without losing either side's
edits.
"""
