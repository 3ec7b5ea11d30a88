"""Truth and predictions as columns, validated once, on the way in."""
