"""Searches without a cluster: the same controller, on an embedded store and local processes.

`api.LocalApi` stands in for the API server, `node.Node` for the Job controller and the kubelet, and
`site.Site` joins them to the controller whenever there is work. The plan knows of none of them.
"""
