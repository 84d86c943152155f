"""`bench sweep` and `bench status`: many jobs from one suite file."""
