"""What training reads, and the order in which it reads it."""
