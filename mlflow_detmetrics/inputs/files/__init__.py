"""What the readers share: folders, text, JSON, XML, photos and lists of names."""
