"""Which of two classes is the positive one, and how likely it must be to be predicted."""

from dataclasses import dataclass, replace
from numbers import Real

from qkanc.base.errors import InputError, Place, suggest
from qkanc.data.categories import category_indices
from qkanc.language.spec import ModelSpec
from qkanc.losses import Loss
from qkanc.network.network import Target, spell


@dataclass(frozen=True)
class Decision:
    """The label at index `positive` is predicted where its probability is above `threshold`."""

    positive: int = 1
    threshold: float = 0.5

    def cut(self, loss: Loss) -> float:
        """The value of the output node above which the second label is predicted."""
        return loss.node_at(self.threshold if self.positive else 1 - self.threshold)

    def changed(
        self, target: Target, threshold: object, positive: object, place: Place | None = None
    ) -> "Decision":
        """The decision with a user's threshold and positive class, where they are not None."""
        if threshold is None and positive is None:
            return self
        if len(target.labels) != 2:
            held = f"has {len(target.labels)} classes" if target.labels else "is a number"
            what = "positive class" if threshold is None else "threshold"
            hint = "leave it out" if target.labels else "leave it out, or declare it `: class`"
            raise InputError(
                f"`{target.names[0]}` {held}, and a {what} is for two classes", place, hint
            )
        index = self.positive if positive is None else _index(target, positive, place)
        # The other class alone changes no prediction.
        standing = self.threshold if index == self.positive else round(1 - self.threshold, 15)
        chance = standing if threshold is None else threshold
        if not (isinstance(chance, Real | float) and 0 < 1 - float(chance) < 1):
            message = f"a threshold is a probability between 0 and 1, not {chance!r}"
            raise InputError(message, place, "write 30% as 0.3")
        return Decision(index, float(chance))


def declared_decision(model: ModelSpec, target: Target) -> Decision:
    """What the model file says. Without `positive`, the last label is the positive one."""
    found = Decision()
    if model.positive:
        found = found.changed(target, None, model.positive.value, model.positive.place)
    if model.threshold:
        found = found.changed(target, model.threshold.value, None, model.threshold.place)
    return found


def with_positive_last(model: ModelSpec, target: Target) -> Target:
    """Order a new model's labels so that its output rises with the positive class's chance."""
    is_last = declared_decision(model, target).positive
    return target if is_last else replace(target, labels=target.labels[::-1])


def _index(target: Target, label: object, place: Place | None) -> int:
    labels, text = list(map(spell, target.labels)), str(label)
    (index,) = category_indices([text], labels)
    if index < 0:
        message = f"`{text[:60]}` is not a class of `{target.names[0]}`"
        raise InputError(message, place, suggest(text[:60], labels))
    return index
