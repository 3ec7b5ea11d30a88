"""One plugin on `detmetrics_attach` per training framework: its batches in, our columns out."""
