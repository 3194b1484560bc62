"""The network: a model file's columns, layers and curves, completed from the training rows."""
