"""What `fastelm bench` times, how it times it, and the record of a run."""
