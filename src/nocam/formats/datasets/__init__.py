"""Research data sets, for training and evaluation."""
