import sys

from tenfuse.command import main

sys.exit(main())
