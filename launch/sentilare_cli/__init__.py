"""The `sentilare` command."""
