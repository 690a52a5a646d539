"""The report on many analysed reviews. `write.write_report` joins its parts.

The analyses go once into a `ledger` on disk, `grouping` gives each mention a theme, `findings`
asks the ledger for figures, and `write` and `tables` put those into files.
"""
