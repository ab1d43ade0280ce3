"""What all routes share: errors, request bodies, origins and the listening socket."""
