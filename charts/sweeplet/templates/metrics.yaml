apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "sweeplet.labels" . | nindent 4 }}
spec:
  selector: {{- include "sweeplet.selector" . | nindent 4 }}
  ports:
  - {name: http, port: 8080, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (include "sweeplet.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "sweeplet.selector" . | nindent 6 }}
  endpoints:
  # Otherwise the operator's namespace would take the place of each Experiment's.
  - {port: http, path: /metrics, honorLabels: true}
{{- end }}
