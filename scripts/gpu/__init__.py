"""What scripts/check_gpu runs."""
