"""What the operator, the client and the runner must agree on.

It is shipped into pods with the runner, and may use only the standard library of Python 3.9.
"""
