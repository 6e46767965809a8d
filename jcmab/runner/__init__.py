"""The host around the compiled loop: jobs, batches, devices and progress."""
