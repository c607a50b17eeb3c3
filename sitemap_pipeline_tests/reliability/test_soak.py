import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from lxml import etree

from sitemap_pipeline_tests.support.crawler import on_port
from sitemap_pipeline_tests.support.services import public_app
from sitemap_pipeline_tests.support.shop import EN_DE


def test_crawlers_on_two_workers_see_nothing_broken_during_100_flips(shop):
    """A restore ends the grace of names that it takes away, so a 404 is allowed only for those."""
    random, done, restores = Random(5), threading.Event(), []
    # Each publication replaces most of the pages on purpose.
    shop.site(cultures=EN_DE, settings={"urls_per_file": 5, "max_drop_percent": 100})
    shop.ids(range(20)).generate().ids(range(30)).generate()

    def crawler(port):
        get, fetched, misses = on_port(port), 0, []
        while not done.is_set():
            began = time.monotonic()
            index = get("/sitemap.xml", Connection="close")
            assert index.status_code == 200
            for name in re.findall(r"/sitemap-[^<]*", index.text):
                reply, fetched = get(name, Connection="close"), fetched + 1
                if reply.status_code == 404:
                    misses.append((name, began, time.monotonic()))
                else:
                    assert reply.status_code == 200 and len(etree.fromstring(reply.content))
        return fetched, misses

    with public_app(shop.file, workers=2) as port, ThreadPoolExecutor(2) as pool:
        crawlers = [pool.submit(crawler, port) for _ in range(2)]
        try:
            for number in range(100):
                if number % 10 == 9:
                    began, names = time.monotonic(), {f"/{chunk.name}" for chunk in shop.restore().manifest.chunks}
                    restores.append((names, began, time.monotonic()))
                else:
                    assert shop.ids(range(number, number + random.randint(3, 40))).generate().changed
                shop.sweep(grace=0)
        finally:
            done.set()
        results = [each.result() for each in crawlers]
    misses = [miss for _, some in results for miss in some]
    for name, asked, answered in misses:
        # A worker may serve an index for a second after the pointer has moved on.
        assert any(name not in kept and began < answered and asked < ended + 1.5 for kept, began, ended in restores), (
            name
        )
    print(f"{sum(fetched for fetched, _ in results)} chunks fetched, {len(misses)} taken away by a restore")
    assert sum(fetched for fetched, _ in results) > 100
