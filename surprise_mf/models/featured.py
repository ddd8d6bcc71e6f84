"""The parameters of the models that can learn from features."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from ..serving.forgetting import frame_without
from .model import Model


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

    def _forget_in_parameters(self, uid: Hashable) -> None:
        if self.user_features is not None:
            self.user_features = frame_without(self.user_features, uid)
