"""The named methods, one to a module."""
