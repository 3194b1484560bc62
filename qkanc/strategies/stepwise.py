"""The strategy that sends a sampler nothing but windows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from qkanc.base.builtin import option
from qkanc.strategies.sampler_strategy import SamplerStrategy

if TYPE_CHECKING:
    from qkanc.strategies.sampling import SamplerRun


@dataclass(frozen=True)
class Stepwise(SamplerStrategy):
    """Many small BQMs, each asking which control points should go up or down by a step.

    It takes any network, and needs neither auxiliary variables nor a penalty.
    """

    name = "stepwise"
    always_samples = True

    start: Literal["relaxed", "random"] = option(
        "relaxed",
        doc="`relaxed` begins at the rounded continuous fit; `random` begins at small random "
        "curves and leaves all the search to the solver",
    )

    def search(self, run: "SamplerRun") -> None:
        if self.start == "random":
            run.start_at_random()
        run.sample_windows(near=self.start != "random")
