"""Lifts what earlier releases stored to today's form. No other code knows of old versions.

Each module serves one kind of thing. Its `lift` takes a parsed header and that header's version,
and returns today's header. A `sentilare.stored.formats.Format` calls it as it reads.
"""
