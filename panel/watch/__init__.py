"""The watch page: the game as anyone may see it. The browser draws it, from the files in `static`."""
