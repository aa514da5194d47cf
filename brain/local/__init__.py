"""The supervised worker that serves GGUF models. The panel imports only `settings` and `api`."""
