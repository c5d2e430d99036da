"""Builds the release archive and the wheel, and prints their paths."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import layout

sys.path.insert(0, str(layout.ROOT / "launcher"))

from scull.environment import cached_python
from scull.errors import ScullError, UsageError, quote_output


def write_archive(folder: Path) -> None:
    name = f"scull-{layout.build()}"
    with tempfile.TemporaryDirectory(prefix="scull-archive-") as scratch:
        tree = Path(scratch, name)
        layout.assemble(tree)
        for manual in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs"):
            layout.copy(layout.ROOT / manual, tree / manual)
        # Without "-bin", the name would be that of the wheel's source distribution.
        with tarfile.open(folder / f"{name}-bin.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(tree, name, filter=_for_everyone)


def _for_everyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    member.mtime = int(member.mtime)
    return member


def write_wheel(folder: Path) -> None:
    python = cached_python("release-tools", ["hatchling==1.33.0"], "hatchling", range(10, 100))
    done = subprocess.run(
        [python, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder],
        cwd=layout.ROOT,
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        said = quote_output(done.stderr.splitlines()[-8:])
        raise ScullError("wheel", f"Hatch could not build the wheel{said}", "mend what it reports")


def release(output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=output.absolute()) as draft:
            write_archive(Path(draft))
            write_wheel(Path(draft))
            for package in sorted(Path(draft).iterdir()):
                print(package.replace(output / package.name))
    except OSError as error:
        raise UsageError(
            "release",
            f"cannot build the packages in {output}: {error}",
            "give -o a folder that you can write to",
        ) from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-o", "--output", type=Path, default=layout.ROOT / "dist", help="default: dist"
    )
    try:
        release(parser.parse_args().output)
    except ScullError as error:
        print(error.render(), file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main())
