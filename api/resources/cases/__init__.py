"""The routes that create, change, import and export test cases."""
