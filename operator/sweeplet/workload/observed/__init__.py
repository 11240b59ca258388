"""Jobs, pods and Events, reduced to the facts that decisions rest on."""
