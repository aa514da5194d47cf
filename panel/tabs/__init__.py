"""The page. Each tab is a module with `build(deck, page)`."""
