"""Exports a scorer as two tables whose inner products are its scores."""

from typing import TYPE_CHECKING

import numpy as np

from ..scoring.fitted import Fitted
from ..scoring.patched import whole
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
    users = users[fitted.knows(users, fitted.data.histories(users, scorer.implicit).counts())]
    (own, levels), periods = scorer.user_terms(users), scorer.periods(users)
    of_users, of_items = [own], [whole(scorer.qi)]
    for period in [None] if periods is None else np.unique(periods):
        if (biases := scorer.item_biases(period)).any():
            of_users.append(np.broadcast_to(periods == period, len(users)))
            of_items.append(biases)
    if levels.any():
        of_users.append(levels)
        of_items.append(np.ones(len(item_ids)))
    tables = zip(
        (of_users, of_items), (user_ids.take(users), item_ids.raw), ("user", "item"), strict=True
    )
    first, second = (
        pd.DataFrame(
            np.hstack(
                [part[:, None] if part.ndim == 1 else part for part in parts], dtype=own.dtype
            ),
            pd.Index(id_column(raws), name=name, tupleize_cols=False),
            copy=False,
        )
        for parts, raws, name in tables
    )
    return first, second
