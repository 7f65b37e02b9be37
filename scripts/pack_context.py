"""Writes a directory's Docker build context to standard output, as a tar archive."""

import shutil
import sys
from pathlib import Path

from docker.utils import tar


def main(directory: Path) -> None:
    lines = (directory / ".dockerignore").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    with tar(str(directory), exclude=patterns) as archive:
        shutil.copyfileobj(archive, sys.stdout.buffer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
