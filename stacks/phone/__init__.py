"""An Android phone that runs llama-server, reached through adb."""
