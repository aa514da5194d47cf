"""The supervised worker that serves GGUF models. The panel imports nothing of it that loads llama.cpp."""
