import pytest

from sitemap_pipeline.serving import live, watcher


@pytest.fixture(autouse=True)
def _no_waiting(request, monkeypatch):
    """Most tests are about what is served, not about how soon. Those marked `real_time` keep the real intervals."""
    if not request.node.get_closest_marker("real_time"):
        monkeypatch.setattr(watcher, "FRESH_SECONDS", 0)
        monkeypatch.setattr(watcher, "SHORTEST_GAP_SECONDS", 0)
        monkeypatch.setattr(live, "REUSE_SECONDS", 0)
