"""Compiled loops and the thread pool. Arrays in, arrays out."""
