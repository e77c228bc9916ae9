"""Runs the manual's examples. As a script, it records all that they print and write, to compare two checkouts:

python tests/manual.py FOLDER
"""

import contextlib
import re
import shlex
import shutil
import sys
from pathlib import Path

from suffuse.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))]


def command(line):
    try:
        main(shlex.split(line, comments=True))
    except SystemExit as stop:
        if stop.code:
            raise AssertionError(f"suffuse {line} failed") from stop


def make_demo(folder):
    command(f"demo --folder {shlex.quote(str(folder))}")


def run_page(page, demo, folder):
    """In a copy of the demo's folder."""
    shutil.copytree(demo, folder, dirs_exist_ok=True)
    with contextlib.chdir(folder):
        for language, code in BLOCK.findall(page.read_text("utf-8")):
            if language == "python":
                exec(code, {})
            else:
                for line in re.findall(r"^suffuse (.*)", code, re.M):
                    command(line)


if __name__ == "__main__":
    record = Path(sys.argv[1]).resolve()
    make_demo(record / "demo")
    for page in WITH_EXAMPLES:
        with (
            open(record / f"{page.stem}.out", "w") as out,
            open(record / f"{page.stem}.err", "w") as err,
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            run_page(page, record / "demo", record / page.stem)
