"""Holds the database helpers: locks, bulk SQL, searches and the threads that queries run on."""
