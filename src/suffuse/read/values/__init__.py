"""From cells to numbers, truths, times and blanks, with one parser for each."""
