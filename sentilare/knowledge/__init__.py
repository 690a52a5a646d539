"""Gives each word the part of speech and polarity that models take in (SentiLARE, section 3.2).

`annotator` joins the stages: `words` splits, `tagger` tags, `lexicon` looks up, and `context`
settles the signs that depend on the sentence. A `pack` holds their data.
"""
