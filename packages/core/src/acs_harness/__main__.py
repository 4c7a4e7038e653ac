import sys

from acs_harness.cli import main

sys.exit(main())
