"""One module for each layout of a benchmark file. reader.py selects the layout for a `kind`."""
