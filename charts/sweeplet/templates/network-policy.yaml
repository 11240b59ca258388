{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- if and .Values.serviceMonitor.enabled (not $policy.metricsFrom) }}
{{- fail "the NetworkPolicy would keep Prometheus out: name its pods in networkPolicy.metricsFrom" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "sweeplet.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # Probes need no rule, since a pod's own node can always reach it.
  {{- with $policy.metricsFrom }}
  ingress:
  - from: {{ toJson . }}
    ports:
    - {protocol: TCP, port: 8080}
  {{- end }}
  egress:
  # Trials' logs come through the API server too. Only other pods reach stores and webhooks.
  - ports:
    {{- /* A rule with no ports allows all, and `--reuse-values` brings no new defaults. */}}
    {{- range $policy.apiServerPorts | default (list 443 6443) }}
    - {protocol: TCP, port: {{ int . }}}
    {{- end }}
    {{- with $policy.apiServerCIDRs }}
    to:
    {{- range . }}
    - ipBlock: {cidr: {{ quote . }}}
    {{- end }}
    {{- end }}
  # Some clusters give pods the API server's name. A resolver may be on the node, which no
  # selector matches, and OpenShift's listens on 5353.
  - ports:
    {{- range list 53 5353 }}
    - {protocol: UDP, port: {{ . }}}
    - {protocol: TCP, port: {{ . }}}
    {{- end }}
{{- end }}
