"""`autolog`, what all frameworks share, and a package for each that is a plugin on it."""
