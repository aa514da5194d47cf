"""The check of the deployment, which the History tab shows."""
