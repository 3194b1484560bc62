"""From a checked model file and its rows to a trained model. Start at `driver`."""
