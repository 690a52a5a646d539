"""The `sentilare` command. It only parses flags, calls one function, and prints the result.

`commands` is the table of them all, `main` parses and reports mistakes, and `results` prints.
"""
