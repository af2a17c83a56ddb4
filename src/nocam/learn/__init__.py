"""Networks, data sets, recipes and the trainer. The only package that imports PyTorch."""
