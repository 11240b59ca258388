"""What users can do with a search: one module or package for each verb, named after it.

The command line and `Client` both call these, so neither has what the other lacks. An operation
takes a `Caller`, which gives it the cluster or the archive, and hears what it has to say.

The other packages are shared: `cluster` finds and edits objects, `stores` reaches trials' files,
`code` ships a folder, and `archive` reads and writes the archive format.
"""
