"""The OpenAI protocol, routing between models, and the local llama.cpp worker."""
