"""Rates that change from one episode to the next."""

from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from hierrl.config.schema import UNION_TAGS, Block, Number, Share, Whole
from hierrl.jit import helper


class Schedule(Block):
    start: Share
    end: Share
    episodes: Annotated[Whole, Field(ge=1, le=10**12)] | None = None  # in a straight line
    decay: Annotated[Number, Field(gt=0, lt=1)] | None = None  # or by this factor each episode

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if (self.episodes is None) == (self.decay is None):
            raise ValueError(
                "needs either `episodes` or `decay`, as in {start: 1, end: 0, episodes: 500}"
            )
        if self.decay and self.end > self.start:
            raise ValueError("cannot rise by `decay`. Swap `start` and `end`, or give `episodes`")
        return self


def _not_always_zero(given: float | Schedule) -> float | Schedule:
    if not (given.start or given.end if isinstance(given, Schedule) else given):
        raise ValueError("should be greater than 0, or nothing would be learnt")
    return given


_FIXED, _CHANGING = map(Tag, UNION_TAGS)
_BY_SHAPE = Discriminator(lambda given: UNION_TAGS[isinstance(given, dict | Schedule)])
Epsilon = Annotated[Annotated[Share, _FIXED] | Annotated[Schedule, _CHANGING], _BY_SHAPE]
Alpha = Annotated[Epsilon, AfterValidator(_not_always_zero)]


class Rate(NamedTuple):
    """A schedule or a constant, for kernels."""

    start: float
    end: float
    episodes: float
    decay: float  # 0 for a straight line


def as_rate(given: float | Schedule) -> Rate:
    if isinstance(given, Schedule):
        return Rate(given.start, given.end, float(given.episodes or 0), given.decay or 0.0)
    return Rate(given, given, 0.0, 0.0)


@helper
def rate_after(rate: Rate, episodes: int) -> float:
    if rate.decay:
        return max(rate.start * rate.decay ** float(episodes), rate.end)
    if episodes >= rate.episodes:
        return rate.end
    return rate.start + (rate.end - rate.start) * episodes / rate.episodes
