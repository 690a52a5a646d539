"""Lifts what earlier releases stored to the formats of today."""
