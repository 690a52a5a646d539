"""The `sentilare` command, and the only package that joins prep and training.

`main` has the table of commands. Each is a dataclass whose fields are its flags, and it imports
its work only when it runs, so that `--help` is quick.
"""
