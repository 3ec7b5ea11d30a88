"""What users call, composed from the layers below."""
