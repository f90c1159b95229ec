"""Link prediction: which edges a graph is missing."""
