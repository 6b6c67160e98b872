"""A trained player against a person or a program: in a terminal, a browser or a GUI."""
