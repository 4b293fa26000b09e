"""Executes the notebooks, or writes out their code for the linters. `./dev notebooks` and `./dev lint` call it."""
# mypy: allow-untyped-calls
import argparse
import json
import os
import pathlib
import sys
import tempfile
import time

FOLDER = pathlib.Path(__file__).resolve().parent


def write_code(path: pathlib.Path, folder: pathlib.Path) -> None:
    cells = ["".join(cell["source"]) for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"notebook_{path.stem.replace('-', '_')}.py").write_text("\n\n\n".join(cells) + "\n")


def execute(path: pathlib.Path, save: bool) -> None:
    import nbclient.client  # here, so that the linters need no Jupyter
    import nbformat

    started = time.monotonic()
    notebook = nbformat.read(path, as_version=4)
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # else the kernel's debugger, which is not used, warns
    nbclient.client.execute(notebook, cwd=str(FOLDER), timeout=600, record_timing=False)
    places = (f"{FOLDER.parent}/", f"{tempfile.gettempdir()}/")
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        if output.get("name") == "stderr" or any(place in text for place in places):
            sys.exit(f"{path.name} shows a warning, or a path of this machine:\n{text}")
    if save:
        nbformat.write(notebook, path)
    print(f"{path.name} ran in {time.monotonic() - started:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the start of each notebook's name (default: all)")
    parser.add_argument("--save", action="store_true", help="keep the new outputs in the notebooks")
    parser.add_argument("--code-to", type=pathlib.Path, metavar="FOLDER", help="only write each one's code there")
    options = parser.parse_args()
    paths = [path for name in options.names or [""] for path in sorted(FOLDER.glob(f"{name}*.ipynb"))]
    if not paths:
        parser.error("no notebook has such a name")
    for path in paths:
        if options.code_to:
            write_code(path, options.code_to)
        else:
            execute(path, options.save)


if __name__ == "__main__":
    main()
