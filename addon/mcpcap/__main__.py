import sys

from mcpcap.cli.main import main

sys.exit(main())
