"""Several processes as one server: workers on one machine, and replicas on several."""
