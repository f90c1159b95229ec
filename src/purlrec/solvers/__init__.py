"""Losses, risks and solvers: functions from arrays and settings to arrays."""
