"""Text, pictures and HTML. This layer draws what it is given and computes nothing."""
