"""A target answers a turn: a model, a case's scripted replies, or an agent of the user's.

`kinds.py` says what each kind can do, `base.py` holds the interface, and `selection.py` picks the
target for a run. This file imports nothing, so that the Spec can import `kinds.py`.
"""
