"""The built-in blocks. Every subclass of `Block` in a module here is in the catalogue."""
