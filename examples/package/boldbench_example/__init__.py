"""One boldbench plugin of each kind."""
