"""One reader per format, each a plugin on `detmetrics_read`."""
