"""Workers: pods that run one attempt after another, from a queue that the operator writes."""
