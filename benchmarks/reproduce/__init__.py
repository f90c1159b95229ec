"""Both papers' experiments. `make reproduce` runs them, and docs/reproduction.md reports them."""
