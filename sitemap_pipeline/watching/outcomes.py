"""What can become of a page that is checked."""

from dataclasses import dataclass
from enum import Enum


class Outcome(Enum):
    """What became of a page that was to be checked."""

    GOOD = "good"
    BAD = "bad"
    """It is gone, redirects, says noindex or names another canonical URL."""
    NO_ANSWER = "no answer"
    """It was requested, and what came back says nothing about the page."""
    TURNED_AWAY = "turned away"
    """The site asked us to come back later."""
    NOT_REQUESTED = "not requested"


@dataclass(frozen=True)
class Judgement:
    """The outcome for one URL."""

    url: str
    outcome: Outcome
    reason: str = ""
    """A clause such as "it answers 404". It is empty for a good page."""

    @property
    def has_failed(self) -> bool:
        """Whether a crawler that asked as we did would have got no page to index."""
        return self.outcome in (Outcome.BAD, Outcome.NO_ANSWER)
