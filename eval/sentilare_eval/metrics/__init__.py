"""Scores a model's predictions against labels, and compares the scores of several runs."""
