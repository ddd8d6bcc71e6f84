"""The parameters of the models that can learn from features."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from ..data.table import USERS
from ..io.arguments import is_table
from ..io.descriptions import read_features
from ..serving.forgetting import frame_without
from .model import Model


@dataclass(eq=False, repr=False)
class FeaturedModel(Model):
    """Each user's and item's row is drawn towards a linear map of its features."""

    shared_parameters: ClassVar[str] = """
        user_features, item_features: A pandas DataFrame indexed by raw id, or a file or another
            table with a column of ids. Its columns have numbers, categories, text or tags. An id in
            it needs no ratings. Default: None.
    """

    _: KW_ONLY
    user_features: Any = field(default=None, repr=False)
    item_features: Any = field(default=None, repr=False)

    def _forget_in_parameters(self, uid: Hashable) -> None:
        if is_table(self.user_features):  # a path holds no user
            frame = read_features(self.user_features, "user", self.fitted.data.ids[USERS])
            self.user_features = frame_without(frame, uid)
