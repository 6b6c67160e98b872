"""The `jaxzero` command: it parses arguments, calls the API and prints."""

import sys
from collections.abc import Sequence

import cyclopts

from jaxzero.cli.commands import app
from jaxzero.errors import TrainingError, UsageError


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 after a user's mistake, 1 if a run or the disk fails, and 130 after Ctrl-C."""
    try:
        app(arguments, exit_on_error=False, result_action="return_value")
    except cyclopts.CycloptsError:
        sys.exit(2)  # cyclopts has printed the reason.
    except (UsageError, TrainingError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
