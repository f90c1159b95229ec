"""The HTTP service behind `purlrec serve`. It needs the `serve` extra."""
