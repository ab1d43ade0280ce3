"""The built-in recognisers. Each is imported only when it is asked for."""
