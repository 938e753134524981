"""`against`: tells a regression from luck, by running failures again on both versions."""
