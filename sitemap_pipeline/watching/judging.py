"""This module requests one page, and tells from the answer whether the page belongs in a sitemap."""

from lxml import etree

from sitemap_pipeline.errors import printable
from sitemap_pipeline.watching.fetching import REDIRECTS, Fetcher, Reply, Unreachable, excerpt
from sitemap_pipeline.watching.outcomes import Judgement, Outcome
from sitemap_pipeline.watching.page_faults import PAGE_BYTES, faults_of

# These say that the URL names no page. Any other failure may be the server's, or meant for us alone.
NO_SUCH_PAGE = (400, 404, 410, 414, 451)


def judge_page(fetcher: Fetcher, url: str, *, seconds: float) -> Judgement:
    """Judge a page by one request. A redirect is reported and not followed, so only listed pages are ever fetched."""
    try:
        # One byte more than the limit shows whether the page goes on.
        reply = fetcher.get(url, limit=PAGE_BYTES + 1, cut=True, follow=False, seconds=seconds, text_only=True)
    except Unreachable as error:
        outcome, reason = Outcome.NO_ANSWER, str(error)
    else:
        outcome, reason = _judge_content(reply) if reply.status == 200 else _judge_status(reply)
    one_line = " ".join(reason.split())
    return Judgement(url, outcome, printable(one_line))


def _judge_status(reply: Reply) -> tuple[Outcome, str]:
    """Give the outcome and the reason for an answer whose status is not 200."""
    reason = f"it answers {reply.status}"
    if reply.status in REDIRECTS:
        return Outcome.BAD, f"{reason} and redirects to {excerpt(reply.headers.get('location', 'nowhere'))}"
    if reply.status in NO_SUCH_PAGE:
        return Outcome.BAD, reason
    if reply.status == 429 or (reply.status == 503 and "retry-after" in reply.headers):
        return Outcome.TURNED_AWAY, reason
    return Outcome.NO_ANSWER, reason


def _judge_content(reply: Reply) -> tuple[Outcome, str]:
    """Give the outcome and the reason for an answer whose status is 200."""
    try:
        fault = next(faults_of(reply), None)
    except (ValueError, LookupError, etree.LxmlError) as error:
        return Outcome.NO_ANSWER, f"it could not be read: {excerpt(str(error))}"
    if fault:
        return Outcome.BAD, fault
    if len(reply.body) > PAGE_BYTES:
        return Outcome.NO_ANSWER, f"it does not end within {PAGE_BYTES >> 20} MiB"
    return Outcome.GOOD, ""
