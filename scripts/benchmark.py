"""The same as `jaxzero bench`."""

import sys

from jaxzero.cli import main

main(["bench", *sys.argv[1:]])
