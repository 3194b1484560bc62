"""`python -m qkanc`."""

import sys

from qkanc.cli.main import main

sys.exit(main())
