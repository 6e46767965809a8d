"""Files: results, checkpoints, descriptions of experiments, and atomic writes."""
