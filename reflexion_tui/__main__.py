import sys

from reflexion_tui.cli.main import main

sys.exit(main())
