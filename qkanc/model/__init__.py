"""The trained model: what it holds, its predictions and metrics, and its file."""
