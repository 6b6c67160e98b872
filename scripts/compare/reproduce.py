"""Runs the commands of docs/benchmarks.md, and writes what they print under the same headings."""

import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import cyclopts

REPOSITORY = Path(__file__).resolve().parents[2]


def commands_by_section(page: str) -> dict[str, str]:
    """Joins the shell blocks under each second-level heading."""
    parts = re.split(r"^## (.*)\n", page, flags=re.MULTILINE)
    blocks = (re.findall(r"(?ms)^```sh\n(.*?)^```", text) for text in parts[2::2])
    return {name: "".join(x) for name, x in zip(parts[1::2], blocks, strict=True) if x}


def machine() -> str:
    # In a process of its own, since this one must not hold on to a GPU.
    probe = "import jax; print(jax.device_count(), 'x', jax.devices()[0].device_kind)"
    devices = subprocess.check_output([sys.executable, "-c", probe], text=True).strip()
    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("jaxzero", "jax"))
    host = f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}"
    return f"{devices}; {host}; {', '.join(versions)}"


def main(
    *sections: str,
    data: Path | None = None,
    out: Path = Path("runs/benchmarks"),
    page: Path = REPOSITORY / "docs" / "benchmarks.md",
) -> None:
    """A section that is done is kept, so the same command goes on after an interruption.

    Args:
        sections: Words from the headings of those to run. By default, all.
        data: A folder with the public position sets, under the names that the page gives them.
        out: Where the commands run, and where benchmarks.md is written.
        page: The page whose commands to run.
    """
    commands = commands_by_section(page.read_text(encoding="utf-8"))
    for word in sections:
        if not any(word.lower() in name.lower() for name in commands):
            sys.exit(f"No heading has {word!r}. Choose from: {', '.join(commands)}.")
    out.mkdir(parents=True, exist_ok=True)
    for path in (
        REPOSITORY / "scripts",
        REPOSITORY / "examples",
        *(data.iterdir() if data else ()),
    ):
        if not (out / path.name).is_symlink():
            (out / path.name).symlink_to(path.resolve())

    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    results = {name: out / f"{re.sub(r'\W+', '-', name.lower())}.md" for name in commands}
    failed, about = [], machine()
    for name, result in results.items():
        if result.exists() or not any(word.lower() in name.lower() for word in sections or [""]):
            continue
        done = subprocess.run(
            ["bash", "-exc", commands[name]],
            cwd=out,
            env=os.environ | {"PATH": search_path},
            stdout=subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            print(done.stdout, file=sys.stderr)
            failed.append(name)
        else:
            blocks = f"```sh\n{commands[name]}```\n\n```\n{done.stdout}```\n"
            result.write_text(f"## {name}\n\n{about}\n\n{blocks}", encoding="utf-8")
    found = [path.read_text(encoding="utf-8") for path in results.values() if path.exists()]
    (out / "benchmarks.md").write_text("\n".join(["# Benchmarks\n", *found]), encoding="utf-8")
    print(f"Wrote {len(found)} of {len(results)} sections to {out / 'benchmarks.md'}")
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")


if __name__ == "__main__":
    cyclopts.run(main)
