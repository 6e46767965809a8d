"""`python -m jcmab` is the `jcmab` command."""

import sys

from jcmab.cli import main

if __name__ == "__main__":
    sys.exit(main())
