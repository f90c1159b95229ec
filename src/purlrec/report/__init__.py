"""One self-contained page that explains an evaluation to someone who will not read its table."""
