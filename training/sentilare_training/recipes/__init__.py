"""The commands that chain prep and training: `learn`, `distill` and `suggest`."""
