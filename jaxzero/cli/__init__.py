"""The `jaxzero` command: it parses arguments, calls the API and prints."""

import atexit
import gc
import sys
from collections.abc import Sequence

from jaxzero.errors import PlayerError, TrainingError, UsageError


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 after a user's mistake, 130 after Ctrl-C, and 1 if something else fails."""
    # Importing and tracing make many objects and little garbage, and none is worth freeing at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    import cyclopts

    from jaxzero.cli import cluster, commands, playing  # noqa: F401  Each adds its commands to the app.
    from jaxzero.cli.app import app

    try:
        app(arguments, exit_on_error=False, result_action="return_value")
    except cyclopts.CycloptsError:
        sys.exit(2)  # cyclopts has printed the reason.
    except (UsageError, TrainingError, PlayerError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        cluster.leave_at_once(status := 2 if isinstance(error, UsageError) else 1)
        sys.exit(status)
    except KeyboardInterrupt:
        cluster.leave_at_once(130)
        sys.exit(130)
