from dataclasses import replace

import pytest

from sitemap_pipeline.watching import visiting
from sitemap_pipeline_tests.support.website import website


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setattr(visiting, "PACE", replace(visiting.PACE, pause_seconds=0, page_seconds=2))
    with website() as site:
        yield site
