"""The study folder, the logged format, and all access to MLflow and to Optuna's storage."""
