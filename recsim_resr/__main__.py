import sys

from recsim_resr.cli import main

if __name__ == "__main__":
    sys.exit(main())
