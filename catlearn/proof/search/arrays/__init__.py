"""The search in index notation: which law of sums to use where. The kernel checks each move."""
