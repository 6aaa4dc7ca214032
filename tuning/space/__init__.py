"""What is searched, and how Optuna draws from it."""
