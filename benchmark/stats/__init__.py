"""From scores and labels to metrics, intervals and verdicts."""
