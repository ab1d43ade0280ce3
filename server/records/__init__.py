"""What is kept of calls outside the process: recordings and traces."""
