"""These types hold the result of checking one page."""

from dataclasses import dataclass
from enum import Enum


class Outcome(Enum):
    """An outcome is what became of one page. Only GOOD and BAD are verdicts: the others say nothing of the page."""

    GOOD = "good"
    BAD = "bad"
    """It is gone, redirects, says noindex or names another canonical URL."""
    NO_ANSWER = "no answer"
    """It was requested, and what came back says nothing about the page."""
    TURNED_AWAY = "turned away"
    """The site asked us to come back later."""
    NOT_REQUESTED = "not requested"
    """A limit kept us from asking, such as robots.txt or the time for the check."""


@dataclass(frozen=True)
class Judgement:
    """A judgement is the outcome for one URL, with the reason for it."""

    url: str
    outcome: Outcome
    reason: str = ""
    """A clause such as "it answers 404". It is empty for a good page."""

    @property
    def has_failed(self) -> bool:
        """Tell whether a crawler that asked as we did would have got no page to index."""
        return self.outcome in (Outcome.BAD, Outcome.NO_ANSWER)
