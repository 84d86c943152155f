"""What every room writes with: tables, figures, progress and files."""
