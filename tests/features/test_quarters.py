import numpy as np
import pandas as pd

import pymc_forest as pmf
from pymc_forest.features.parsing import Table
from pymc_forest.features.quarters import quarters_of


def test_each_interval_is_quartered_by_rank_and_equal_values_stay_together():
    doses = [4, 1, 3, 2, np.nan, 9, 5, 5, 5, 5, 5, 6, 7]
    table = pd.DataFrame({"dose": doses, "ward": list("abc" * 4 + "a")})
    binarizer = pmf.Binarizer(cuts={"dose": [4, 100]}).fit(table)
    dose, ward = quarters_of(binarizer, Table(table)).T
    assert dose.tolist() == [3, 0, 2, 1, 0, 3, 1, 1, 1, 1, 1, 2, 3]
    assert not ward.any()
