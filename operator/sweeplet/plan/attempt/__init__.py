"""An attempt's verdict. `verdict.py` lists the verdicts, and `judge.py` reaches one.

`execution.py` hides whether the attempt ran in a pod of its own, in several, or on a worker.
"""
