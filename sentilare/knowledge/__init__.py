"""Gives each word the part of speech and polarity that models take in (SentiLARE, section 3.2).

`annotator` runs the stages: `sentilare.text` splits, `tagger` tags, `lexicon` looks up, and
`context` settles the open words, whose sign depends on their sentence. A `pack` holds their data.
"""
