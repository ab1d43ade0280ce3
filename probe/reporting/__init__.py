"""The results of a run of the probe, as JSON, in a terminal and as an HTML report."""
