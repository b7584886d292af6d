"""The keys of `DataFrame.attrs` under which a table remembers what its cells no longer show.

Each holds a list of plain values, so that pandas can write the table to Parquet.
"""

#: The spellings that were declared to be missing.
DECLARED_MISSING = "pymc_forest.missing"
#: The columns whose dates were written with a time zone, and are now in UTC.
ZONED = "pymc_forest.zoned"
#: The widths of the unnamed arrays whose columns are where this table's are.
WIDTHS = "pymc_forest.widths"
