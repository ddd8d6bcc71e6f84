"""Exports a scorer as two tables whose inner products are its scores."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..scoring.fitted import Fitted
from ..scoring.top_n import all_rows
from .ranking import id_column

if TYPE_CHECKING:
    import pandas as pd


def vectors(fitted: Fitted) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The users' and the items' vectors by raw id. Biases become further columns."""
    import pandas as pd

    fitted.check_rows()
    scorer, (user_ids, item_ids) = fitted.scorer, fitted.data.ids
    if scorer.links:
        raise ValueError(
            "This model's score is not an inner product, since it also has item-to-item links. "
            "Use recommend, or fit IALS for a vector index."
        )
    users = all_rows(len(user_ids))
    users = users[fitted.knows(users, fitted.histories(users).counts())]
    (own, levels), periods = scorer.user_terms(users), scorer.periods(users)
    of_users, of_items = [own], [np.asarray(scorer.qi)]
    for period in [None] if periods is None else np.unique(periods):
        if (biases := scorer.item_biases(period)).any():
            of_users.append(np.broadcast_to(periods == period, len(users)))
            of_items.append(biases)
    if levels.any():
        of_users.append(levels)
        of_items.append(np.ones(len(item_ids)))

    def as_frame(parts: list[NDArray], raws: list, name: str) -> "pd.DataFrame":
        columns = [part[:, None] if part.ndim == 1 else part for part in parts]
        index = pd.Index(id_column(raws), name=name, tupleize_cols=False)
        return pd.DataFrame(np.hstack(columns, dtype=own.dtype), index, copy=False)

    return as_frame(of_users, user_ids.take(users), "user"), as_frame(
        of_items, item_ids.raw, "item"
    )
