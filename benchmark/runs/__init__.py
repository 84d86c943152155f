"""One model on one cohort: the experiment, its key, its jobs and its stored result."""
