"""One module for each command, named after it, with a function `command`.

A command parses its flags, calls its operation and prints. Its one-line summary is in `cli.main`,
and its docstring is the rest of its help.
"""
