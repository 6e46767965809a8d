"""The pure engine: it alone batches a round over runs and scans it over rounds."""
