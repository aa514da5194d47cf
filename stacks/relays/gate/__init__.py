"""The gate's process. It imports only the standard library, so that it starts in a blink."""
