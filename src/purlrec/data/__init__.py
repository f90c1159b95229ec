"""Tables in and out, ids, the Log and its splits."""
