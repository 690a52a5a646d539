"""`sentilare suggest`: the sentences that are most worth labelling, written pre-labelled."""
