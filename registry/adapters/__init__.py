"""Making a plugin of a scikit-learn classifier or a torch module."""
