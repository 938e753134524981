"""Database plumbing: locks, bulk SQL, searches and the threads that queries run on."""
