"""Production and bench turns, which run in the web process and are never played twice.

A view calls `say`, `answer` or `run_again` in `turns`. They check the request and claim the turn,
or refuse. The `Ticket` that they return is awaited on the event loop. `reading` has the rest.
"""
