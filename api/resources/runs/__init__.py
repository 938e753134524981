"""The routes that start test runs, and read and compare their results."""
