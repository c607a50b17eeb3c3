"""A site whose store was written in format 1."""

import shutil
from pathlib import Path

from sitemap_pipeline_tests.support.shop import Shop

PAGES = {f"https://example.com{prefix}/{page}" for prefix in ("", "/de") for page in "abc"}


def format_1_shop(folder):
    shop = Shop(folder)
    shutil.copytree(Path(__file__).parents[1] / "publication" / "format_1", folder, dirs_exist_ok=True)
    return shop.reopen()
