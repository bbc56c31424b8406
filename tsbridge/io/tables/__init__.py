"""Text, sheets and data frames as columns of labels and a block of numbers."""
