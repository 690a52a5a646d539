"""Metrics, statistics over seeds, plots and reports."""
