"""An assistant's own pages: the list, first use, the draft, versions and publishing."""
