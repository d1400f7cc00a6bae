"""What every computation shares: threads, memory, progress, and writing safely."""
