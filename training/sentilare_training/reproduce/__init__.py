"""`sentilare reproduce`: runs a table over several seeds, to set our figures beside a paper's.

`plan` lists a table's runs, `run` takes those that have no record yet, and `markdown` prints them.
"""
