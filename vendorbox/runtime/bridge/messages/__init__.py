"""From objects to bytes and back: a pickle of plain data, in which all else is described by a tuple."""
