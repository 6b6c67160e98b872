"""`jaxzero.report`."""

from pathlib import Path
from typing import Any

from jaxzero.api.plan import read_stored
from jaxzero.api.players import no_such_player
from jaxzero.errors import UsageError, writing_to
from jaxzero.runs import report as pages
from jaxzero.runs.history import History
from jaxzero.storage import RunFolder, files

MAX_RUNS = 100


def report(*runs: str | Path, out: str | Path | None = None) -> dict[str, Any]:
    """Writes one HTML page that overlays the runs, and returns its path as "out".

    By default it is the report.html of a single run, and for several, one in the current folder.
    """
    if not 1 <= len(runs) <= MAX_RUNS:
        raise UsageError(f"A report takes from 1 to {MAX_RUNS} runs, not {len(runs)}.")
    folders = [RunFolder(Path(run)) for run in runs]
    for folder in folders:
        if not folder.exists():
            raise no_such_player(folder.path, [], "is no run")
        read_stored(folder)
    path = Path(out or (folders[0].report_file if len(folders) == 1 else "report.html"))
    if path.exists() and not _is_report(path):
        raise UsageError(f"{path} exists, and is not a report of ours. Choose another --out.")
    content = pages.page(pages.show(folders, [History.read(f.metrics_file) for f in folders]))
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_whole(path, content)
    return {"out": str(path)}


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return pages.GENERATOR.encode() in file.read(1024)
