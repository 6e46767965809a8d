"""The least and the greatest gap of each arm of a sum, found without a list of actions."""
