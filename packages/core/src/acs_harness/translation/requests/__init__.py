"""Each module reads the request body of one format into a `ChatBuilder`."""
