"""Cases, and their import and export."""
