"""Plays production and bench turns, which run in the web process and are never played twice.

Read `turns.py` first: it takes a turn from its request to its stored result. A turn takes no lock
on the workspace, so it never waits for bulk work. Its transactions lock single rows, in this
order: the assistant (shared, against deletion), the run or the conversation, and the wallet.
"""
