"""The engine: it alone batches steps over runs and scans them over rounds."""
