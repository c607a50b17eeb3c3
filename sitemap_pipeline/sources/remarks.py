"""Names the columns in which a reader says what it could not keep of a row, so that it is counted and shown.

Their names hold spaces, which the name of a source's own column never does.
"""

LEFT_OUT = "reader left out"
"""Why the row makes no page."""
REMARK = "reader remark"
"""What was lost of a row that still makes a page."""
REMARK_VALUE = "reader remark value"
"""The value that the remark is about."""

COLUMNS = (LEFT_OUT, REMARK, REMARK_VALUE)
