"""One reader per file format, each a plugin on `detmetrics_read`."""
