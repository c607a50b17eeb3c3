"""The other sitemap writers, run on the same rows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import LANGUAGES, WORK, Site, Timing, empty_folder, timed, url_digest

PEERS = Path(__file__).with_name("peers")


def install_peers() -> None:
    folder = WORK / "peers"
    shutil.copytree(PEERS, folder, dirs_exist_ok=True)
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund"], cwd=folder, check=True)
    if not (folder / "xml_sitemap_writer.py").exists():
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--target", str(folder), "xml-sitemap-writer==0.7.0"]
        subprocess.run(pip, check=True)


class Peer:
    def __init__(self, name: str, url: str, rows: str, *, hreflang: bool = False) -> None:
        """`rows` is the SQL that follows `from`."""
        self.name = name
        self._folder = WORK / name
        time = """to_char(updated_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"""
        script = ["node", "stream.mjs"] if name == "sitemap.js" else [sys.executable, "writer.py"]
        prefixes = ",".join(["", *(f"/{code}" for code in LANGUAGES[1:5])])
        self._words = [*script, url, f"select slug, {time} from {rows}", self._folder, prefixes]
        if hreflang:
            self._words.append(",".join(LANGUAGES[:5]))

    def run(self) -> Timing:
        empty_folder(self.name)
        os.sync()
        return timed(self._words, cwd=WORK / "peers")

    def demand_same_urls(self, site: Site) -> None:
        ours, theirs = url_digest(site.gzip_files()), url_digest(f.read_bytes() for f in self._folder.glob("*.gz"))
        if ours != theirs:
            sys.exit(f"{self.name} wrote other URLs: {theirs}, and we wrote {ours}.")
