"""The marks that stand for a text's structure once its markup is gone."""

BLOCK = "\n"  # Ends a paragraph, a heading or a list's item.
ITEM = "\ue000"  # Follows an item's number.
PAUSES = "\U000f0000-\U000f2710"  # A <break>: the first of these, plus its milliseconds.
