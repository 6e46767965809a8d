"""What every part builds on: the base class, checks, errors, precision and tracing."""
