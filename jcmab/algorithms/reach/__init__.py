"""What live edges lead to from a set of nodes."""
