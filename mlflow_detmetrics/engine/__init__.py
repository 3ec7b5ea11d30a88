"""From columns to numbers: rank, pair, match, accumulate, as a protocol describes."""
