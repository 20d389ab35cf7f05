"""Linear models on Nystroem's features."""
