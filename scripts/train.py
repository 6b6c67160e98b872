"""The same as `jaxzero train`."""

import sys

from jaxzero.cli import main

main(["train", *sys.argv[1:]])
