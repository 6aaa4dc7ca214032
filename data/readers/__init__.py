"""One reader for each format. Each returns a `Dataset` with the source's own splits, if any."""
