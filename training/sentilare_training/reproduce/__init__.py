"""`sentilare reproduce`: the papers' tables, run over several seeds."""
