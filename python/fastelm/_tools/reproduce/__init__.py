"""The experiments of two papers, with our figures set beside theirs."""
