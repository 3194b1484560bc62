"""What editors ask about a model file: errors, completions, hover and layout."""
