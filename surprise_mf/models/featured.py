"""The parameters of the models that can learn from features."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from ..data.side_features import SideFeatures
from ..data.trainset import SIDE_NAMES, ArrayTrainset
from .base import Model


@dataclass(eq=False, repr=False)
class FeaturedModel(Model):
    """Each user's and item's row is drawn towards a linear map of its features."""

    shared_parameters: ClassVar[str] = """
        user_features, item_features: A DataFrame indexed by raw id, with columns of numbers,
            categories, text or lists of tags. An id in it needs no ratings. Default: None.
    """

    _: KW_ONLY
    user_features: Any = field(default=None, repr=False)
    item_features: Any = field(default=None, repr=False)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "user_features", "item_features":
            frame = getattr(self, name)
            if frame is not None and not (hasattr(frame, "columns") and hasattr(frame, "iloc")):
                raise TypeError(
                    f"{name} must be a pandas DataFrame indexed by raw id, "
                    f"not a {type(frame).__name__}."
                )

    def _read_features(self, data: ArrayTrainset) -> tuple[SideFeatures | None, ...]:
        frames = self.user_features, self.item_features
        return tuple(
            None if frame is None else SideFeatures.of(f"{kind}_features", frame, ids)
            for kind, frame, ids in zip(SIDE_NAMES, frames, data.ids, strict=True)
        )
