"""`sentilare doctor`: whether a machine, or every node of a cluster, is ready for a long run."""
