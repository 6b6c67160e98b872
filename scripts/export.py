"""The same as `jaxzero export`."""

import sys

from jaxzero.cli import main

main(["export", *sys.argv[1:]])
